"""The errors that users can cause. Each message names the cause and the mend.

NetfitError
├── InvalidInput
│   ├── InvalidText
│   └── LimitExceeded
├── StateMismatch
└── Diverged
"""

from collections.abc import Iterable


class NetfitError(Exception):
    """An error whose message is written for the user."""


class InvalidInput(NetfitError):
    """A request, file or model cannot be used. `pointer` is the JSON Pointer of the bad field."""

    def __init__(self, detail: str, pointer: str = "") -> None:
        super().__init__(detail)
        self.pointer = pointer


class InvalidText(InvalidInput):
    """The fault lies in `span` of the field's text. `nearest` is the name that may be meant."""

    def __init__(
        self,
        detail: str,
        pointer: str = "",
        span: tuple[int, int] | None = None,
        nearest: str | None = None,
    ) -> None:
        super().__init__(detail, pointer)
        self.span, self.nearest = span, nearest


class LimitExceeded(InvalidInput):
    """The input is past a stated limit. The message names the limit."""


class StateMismatch(NetfitError):
    """A state was given to a model other than the one that made it."""


class Diverged(NetfitError):
    """Training or a free run left the range of finite numbers."""


def json_pointer(path: Iterable[str | int]) -> str:
    """RFC 6901."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)
