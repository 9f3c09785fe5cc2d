"""An expression's text as a list of steps in postfix order. Only this grammar is ever read:

comparison = sum {("<" | "<=" | ">" | ">=" | "==" | "!=") sum}
sum        = product {("+" | "-") product}
product    = signed {("*" | "/") signed}
signed     = ("+" | "-") signed | atom ["**" signed]
atom       = number | name | `column` | call | "(" comparison ")"
call       = name "(" comparison {"," comparison} ")"
"""

import math
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Literal, NamedTuple

from netfit_engine.base.errors import InvalidText

MOST_CHARACTERS = 4_000
MOST_NESTING = 40
_MOST_ARGUMENTS = 32
FUNCTIONS = {
    **dict.fromkeys(["sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh"], (1, 1)),
    **dict.fromkeys(["abs", "sign"], (1, 1)),
    **dict.fromkeys(["min", "max"], (2, _MOST_ARGUMENTS)),
    "where": (3, 3),
    "delay": (2, 2),
    "net": (1, _MOST_ARGUMENTS),
}
"""The fewest and the most arguments of each."""
NAME = re.compile(r"[^\W\d]\w*")

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{NAME.pattern})|(?P<column>`[^`]+`)|(?P<operator>\*\*|[<>=!]=|[-+*/<>(),])|\S"
)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_HINTS = {
    "^": "Write a power as `**`.",
    "=": "Give only the right-hand side, and compare with `==`.",
    "`": "Put a backtick on each side of a column's name.",
    "[": "Use round brackets.",
    "&": "Multiply conditions for `and`, and take their `max` for `or`.",
    "|": "Use `abs(x)`, or the `max` of conditions for `or`.",
}
_OTHER_NAMES = {"ln": "log", "arctan": "atan", "if": "where", "sgn": "sign", "t": "time"}


class Step(NamedTuple):
    kind: Literal["number", "name", "column", "operator", "call", "end"]
    text: str
    span: tuple[int, int]
    """The part of the expression whose value it gives."""
    arguments: int = 0


def mistake(
    cause: str, mend: str, pointer: str, span: tuple[int, int], nearest: str | None = None
) -> InvalidText:
    place = f"at character {span[0] + 1:,} of {pointer.removeprefix('/network/')[:200]}"
    guess = f" Did you mean `{nearest}`?" if nearest else ""
    return InvalidText(f"{cause}, {place}.{guess} {mend}", pointer, span, nearest)


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    spellings = {each.casefold(): each for each in known}
    if (other := _OTHER_NAMES.get(name)) in spellings:
        return other
    matches = get_close_matches(name[:100].casefold(), spellings, n=1, cutoff=0.5)
    return spellings[matches[0]] if matches else None


def parse(text: str, pointer: str) -> list[Step]:
    if len(text) > MOST_CHARACTERS:
        cause = f"The expression passes the limit of {MOST_CHARACTERS:,} characters"
        mend = "Move parts of it to `define`."
        raise mistake(cause, mend, pointer, (MOST_CHARACTERS, len(text)))
    parser = _Parser(text, pointer)
    parser.comparison()
    parser.expect("", "an operator")
    return parser.steps


class _Parser:
    def __init__(self, text: str, pointer: str) -> None:
        self._pointer, self._depth, self._end = pointer, 0, 0
        self._tokens = [Step("end", "", (len(text), len(text)))]
        self._tokens += reversed([self._token(match) for match in _TOKEN.finditer(text)])
        self.steps: list[Step] = []

    def _token(self, match: re.Match[str]) -> Step:
        if match.lastgroup is None:
            mend = _HINTS.get(match[0], "Remove it, or put a column's name in backticks.")
            raise mistake(f"{match[0]!r} has no meaning", mend, self._pointer, match.span())
        if match.lastgroup == "number" and math.isinf(float(match[0])):
            raise mistake("The number is too large", "Rescale it.", self._pointer, match.span())
        return Step(match.lastgroup, match[0], match.span())  # type: ignore[arg-type]

    @property
    def _next(self) -> Step:
        return self._tokens[-1]

    def _take(self) -> Step:
        self._end = self._next.span[1]
        return self._tokens.pop()

    def _unexpected(self, wanted: str) -> InvalidText:
        token = self._next
        cause = f"{token.text[:80]!r} is unexpected" if token.text else "The expression ends early"
        return mistake(cause, f"Put {wanted} there.", self._pointer, token.span)

    def expect(self, text: str, wanted: str) -> None:
        if self._next.text != text:
            raise self._unexpected(wanted)
        self._take()

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], None]) -> None:
        start = self._next.span[0]
        operand()
        while self._next.text in operators:
            operator = self._take()
            operand()
            self.steps.append(Step("operator", operator.text, (start, self._end), 2))
            if operator.text in _COMPARISONS and self._next.text in _COMPARISONS:
                cause, mend = "Comparisons cannot be chained", "Write `(a < x) * (x < b)`."
                raise mistake(cause, mend, self._pointer, self._next.span)

    def comparison(self) -> None:
        self._chain(_COMPARISONS, self._sum)

    def _sum(self) -> None:
        self._chain(("+", "-"), self._product)

    def _product(self) -> None:
        self._chain(("*", "/"), self._signed)

    def _signed(self) -> None:
        if self._depth > MOST_NESTING:
            cause = f"The expression passes the limit of {MOST_NESTING} levels of nesting"
            raise mistake(cause, "Move parts of it to `define`.", self._pointer, self._next.span)
        self._depth += 1
        start = self._next.span[0]
        if self._next.text in ("+", "-"):
            sign = self._take()
            self._signed()
            self.steps.append(Step("operator", sign.text, (start, self._end), 1))
        else:
            self._atom()
            if self._next.text == "**":
                self._take()
                self._signed()
                self.steps.append(Step("operator", "**", (start, self._end), 2))
        self._depth -= 1

    def _atom(self) -> None:
        if self._next.text == "(":
            self._take()
            self.comparison()
            self.expect(")", "an operator or `)`")
            return
        if self._next.kind not in ("number", "name", "column"):
            raise self._unexpected("a number, a name or `(`")
        token = self._take()
        if token.kind == "name" and self._next.text == "(":
            self._call(token)
        else:
            self.steps.append(token._replace(text=token.text.strip("`")))

    def _call(self, name: Step) -> None:
        if name.text not in FUNCTIONS:
            cause = f"There is no function {name.text[:80]!r}"
            mend = f"The functions are {', '.join(FUNCTIONS)}. To multiply, write `*`."
            raise mistake(cause, mend, self._pointer, name.span, nearest_name(name.text, FUNCTIONS))
        count = 0
        while not count or self._next.text == ",":
            self._take()
            self.comparison()
            count += 1
        self.expect(")", "an operator, `,` or `)`")
        span, (fewest, most) = (name.span[0], self._end), FUNCTIONS[name.text]
        if not fewest <= count <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            cause = f"`{name.text}` has the wrong number of arguments"
            raise mistake(cause, f"Give it {wanted}, not {count}.", self._pointer, span)
        self.steps.append(Step("call", name.text, span, count))
