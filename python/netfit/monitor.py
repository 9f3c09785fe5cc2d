"""The engine's Monitor for work with no store: it has no checkpoints, and never pauses."""

import threading
import time
from typing import Literal

from netfit_engine.training.monitor import HistoryEntry


class LocalMonitor:
    def __init__(self, cores: int, cancelled: threading.Event | None = None) -> None:
        self.cancelled = cancelled or threading.Event()
        self.last_entry: HistoryEntry | None = None
        self._cores = cores
        self.set_clock(0.0)

    def set_clock(self, elapsed: float) -> None:
        self._began = time.monotonic() - elapsed

    def report(self, entry: HistoryEntry) -> None:
        self.last_entry = entry

    def interruption(self) -> Literal["cancel"] | None:
        return "cancel" if self.cancelled.is_set() else None

    def wants_checkpoint(self) -> bool:
        return False

    def save(self, checkpoint: bytes) -> None:
        raise NotImplementedError("no checkpoint is ever wanted")

    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def cores(self) -> int:
        return self._cores
