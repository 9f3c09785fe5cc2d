"""Work spread over threads, with results that do not depend on their number.

BLAS sums in another order with each thread count, and processes that each start BLAS threads slow
each other tenfold. So BLAS runs single-threaded, chunks are fixed, and results are taken in order.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from netfit_engine.base import interruption

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="engine")


@dataclass(frozen=True)
class Cores:
    count: Callable[[], int] = lambda: 1
    check: Callable[[], None] = interruption.check
    """Called before each item; it raises to abandon the work."""

    def alone(self) -> "Cores":
        return Cores(check=self.check)

    def each(
        self,
        items: Iterable[Item],
        compute: Callable[[Item], Result],
        take: Callable[[Result], None],
        most: int,
    ) -> None:
        """Calls `take(compute(item))` for the items in order, on at most `most` threads.

        One thread at a time advances `items`, so a generator may do sequential work there while
        the other threads compute.
        """
        threads = min(most, self.count()) if most > 1 else 1
        if threads == 1:
            for item in items:
                self.check()
                take(compute(item))
            return

        queue, drawing, turn = enumerate(items), threading.Lock(), threading.Condition()
        taken, failed = 0, False

        def work() -> None:
            nonlocal taken, failed
            try:
                while not failed:
                    self.check()
                    with drawing:
                        drawn = next(queue, None)
                    if drawn is None:
                        return
                    result = compute(drawn[1])
                    with turn:
                        while not failed and taken != drawn[0]:
                            turn.wait()
                        take(result)
                        taken += 1
                        turn.notify_all()
            except BaseException:
                with turn:
                    failed = True
                    turn.notify_all()
                raise

        helpers = [_pool(os.getpid()).submit(copy_context().run, work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
