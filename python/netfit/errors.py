"""Errors and warnings."""

import sys
import warnings
from collections.abc import Iterable
from typing import NoReturn

from netfit_engine.base.errors import NetfitError


class NetfitWarning(UserWarning):
    """Something to know of the data, a fit or a prediction."""


class ServiceError(NetfitError):
    """The service refused a request with the HTTP `status`, or did not answer, which is None."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.status = status


class MissingExtra(NetfitError, ImportError):
    """An optional library is not installed."""

    @classmethod
    def of(cls, library: str, extra: str) -> "MissingExtra":
        return cls(f"This needs {library}. Install it, or netfit's `{extra}` extra.")

    def stand_in(self, *arguments: object, **keywords: object) -> NoReturn:
        """Takes the place of a class that needs the library."""
        raise self


def warn(notices: Iterable[str]) -> None:
    """Each warning points at the caller's line, and not into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice, NetfitWarning, stacklevel=level)
