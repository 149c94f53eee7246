"""Plain threads, with a way to stop them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from pybridge.progress import tick

T = TypeVar("T")
_THREAD_UNITS = range(2_000, 1_500_000)  # fewer units gain nothing from threads; threads × units bounds the memory


class Runner:
    """Runs the tasks of one analysis. Threads live for one `map` only, so a process can fork between calls."""

    def __init__(self, threads: int | None = 1, units: int = 0) -> None:
        cores = threads or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
        self.threads = 1 if units < _THREAD_UNITS.start else max(min(_THREAD_UNITS.stop // units, cores), 1)
        self.phase = "auto-g"
        self._stopped, self._sweeps = False, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, ()  # a worker in another process runs alone and in silence

    def tick(self) -> None:
        """Count one sweep. A thread leaves its task here once the run is interrupted."""
        if self._stopped:
            raise CancelledError
        self._sweeps += 1
        self._show()

    def _show(self) -> None:
        tick(f"{self.phase.rpartition(': ')[2]}, {self._sweeps:,} sweeps")

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> list[T]:
        """Call `function` on each task, and return the results in order."""
        tasks = list(tasks)
        if min(self.threads, len(tasks)) < 2:
            return [function(*task) for task in tasks]
        with ThreadPoolExecutor(min(self.threads, len(tasks))) as pool:
            try:
                futures = [pool.submit(function, *task) for task in tasks]
                for future in futures:
                    while not wait([future], 0.5).done:
                        self._show()
                    future.result()  # raises at once
                return [future.result() for future in futures]
            except BaseException:
                self._stopped = True
                pool.shutdown(cancel_futures=True)
                raise
