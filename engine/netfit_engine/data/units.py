"""Whether two files mean the same unit. Nothing is ever converted."""

import re
import unicodedata

_SPELLINGS = {
    "celsius": "c",
    "fahrenheit": "f",
    "percent": "%",
    "sec": "s",
    "second": "s",
    "minute": "min",
    "hr": "h",
    "hour": "h",
    "volt": "v",
    "amp": "a",
    "watt": "w",
}


def same_unit(one: str | None, other: str | None) -> bool:
    """True too where either is unknown. `°C` is `deg C`, but `mW` is not `MW`."""
    if not one or not other:
        return True
    is_milli_and_mega = {one[0], other[0]} == {"m", "M"} and one[1:] == other[1:] != ""
    return _plain(one) == _plain(other) and not is_milli_and_mega


def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold().replace("μ", "u")
    text = re.sub(r"[\s_^*·.]", "", re.sub(r"deg(rees?)?", "°", text))
    text = text.removeprefix("°") or text
    return _SPELLINGS.get(text, _SPELLINGS.get(text.removesuffix("s"), text))
