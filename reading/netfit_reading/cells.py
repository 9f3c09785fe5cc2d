"""What a cell of text can mean: a gap, a number in some notation, or a unit."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_reading.options import DecimalMark

GAPS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "#N/A")
"""Missing in any column."""

NUMBER_GAPS = frozenset(
    {gap.lower() for gap in GAPS}
    | {"-", "--", "---", "–", "—", ".", "none", "missing", "n.a.", "-nan", "\\n", "#nv"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
"""Missing among numbers and times, in any case. Among words they could be categories."""

UNIT = re.compile(
    r"[(\[].*[)\]]|\S*[/°%µμ²³^Ω·]\S*|[-$€£]"
    r"|[kMGmcdhunp]?(m|g|s|A|V|W|J|N|Pa|Hz|l|L|K|F|H|S|T|bar|Wh|Ah|Nm|mol|[oO]hms?|VA|m2|m3)"
    r"|(?i:rpm|deg ?[cfk]?|rad|sec(ond)?s?|min(ute)?s?|h|hr|hours?|days?|years?|psi[ag]?|pp[mb]"
    r"|dba?|c|ft|in|lb[sf]?|mph|kph|hp|atm|volts?|amps?|watts?|met(er|re)s?|celsius|kelvin"
    r"|(milli|kilo|centi|micro)[a-z]+|newtons?|pascals?|degrees?|radians?|sekunden?|grad"
    r"|percent|pct|counts?|pcs|units?|usd|eur|gbp|lux|ts|rn|utc|a\.u\.)"
)

_SPACERS = "[ '’\u00a0\u202f]"


def _notation(decimal: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{group}]|{_SPACERS})\d{{3}})+"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d+|\.)?|[{decimal}]\d+)(?:[eEdD][+-]?\d+)?"


_NOTATIONS: dict[DecimalMark, str] = {".": _notation(".", ","), ",": _notation(",", ".")}
_WITH_POINT, _WITH_COMMA = (re.compile(pattern) for pattern in _NOTATIONS.values())
_NUMBER = re.compile(
    rf"[(−$€£]?(?:{_NOTATIONS['.']}|{_NOTATIONS[',']})(?:[)-]| ?[%€])?|[+-]?(?i:inf|infinity)"
)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_decimal_mark(columns: Iterable[Sequence[str]], separator: str = "") -> DecimalMark | None:
    """The mark that the cells show, or None if they have neither.

    1.234 and 1,234 show nothing by themselves, since either mark may group thousands.
    """
    points = commas = 0
    dotted: list[str] = []
    unclear = ""
    for cells in columns:
        before = len(dotted)
        for cell in cells:
            if "." in cell or "," in cell:
                point, comma = _WITH_POINT.fullmatch(cell), _WITH_COMMA.fullmatch(cell)
                points += bool(point and not comma)
                commas += bool(comma and not point)
                if point and comma and "." in cell:
                    dotted.append(cell)
                elif point and comma and "," not in unclear:
                    unclear = cell
        # With semicolons, 1.250 beside 990 is as likely to be grouped as not.
        if separator == ";" and len(dotted) > before and any(map(str.isdigit, cells)):
            unclear = unclear or dotted[-1]
    if commas == 1 and not points and len(dotted) > 1:
        unclear = dotted[0]  # one mistyped cell must not make thousands of them all
    elif points or commas:
        return "." if points >= commas else ","
    if separator == ";" and "," in unclear:
        return ","
    if unclear:
        raise InvalidInput(
            f"The mark in {unclear!r} could be a decimal mark or could group thousands. "
            "Say which mark is the decimal one with decimal=point or decimal=comma."
        )
    return "." if dotted else None


def parse_plain(cells: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Null where a trimmed cell is not a number with no grouping."""
    if decimal == ",":
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def parse_numbers(cells: pl.Series, decimal: DecimalMark) -> Floats:
    """The numbers that trimmed cells spell, and NaN for the other cells."""
    numbers = parse_plain(cells, decimal)
    values: Floats = numbers.to_numpy(writable=True)
    if numbers.null_count() > cells.null_count():
        rest = (numbers.is_null() & cells.str.contains(r"\d")).arg_true()
        values[rest.to_numpy()] = _parse_formatted(cells.gather(rest), decimal)
    return values


def _parse_formatted(cells: pl.Series, decimal: DecimalMark) -> Floats:
    """Numbers with grouped thousands, a Fortran exponent or an accountant's minus."""
    signed = pl.first().str.replace_all("[−–]", "-").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    number = (
        signed.str.extract(f"^({_NOTATIONS[decimal]})$")
        .str.replace_all(f"{_SPACERS}|[{',' if decimal == '.' else '.'}]", "")
        .str.replace_many([",", "d", "D"], [".", "e", "e"])
        .cast(pl.Float64, strict=False)
    )
    return np.asarray(cells.to_frame().select(number).to_series().to_numpy())
