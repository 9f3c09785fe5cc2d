"""Users' text, made safe to write out."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def inert(text: str) -> str:
    """An apostrophe makes a spreadsheet show what it would otherwise run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
