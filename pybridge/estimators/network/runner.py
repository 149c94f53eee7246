"""Plain threads, with a progress bar for long runs and a way to stop them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
QUIET_SECONDS = 5.0
_THREAD_UNITS = range(2_000, 1_500_000)  # fewer units gain nothing from threads; threads × units bounds the memory


class Runner:
    """Runs the tasks of one analysis. Threads live for one `map` only, so a process can fork between calls."""

    def __init__(self, threads: int | None = 1, progress: bool = False, units: int = 0) -> None:
        cores = threads or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
        self.threads = 1 if units < _THREAD_UNITS.start else max(min(_THREAD_UNITS.stop // units, cores), 1)
        self.phase = "auto-g"
        self._show_from = time.monotonic() + QUIET_SECONDS if progress else float("inf")
        self._stopped, self._lock, self._sweeps = False, threading.Lock(), 0
        self._bar: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, ()  # a worker in another process runs alone and in silence

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def tick(self) -> None:
        """Count one sweep. A thread leaves its task here once the run is interrupted."""
        if self._stopped:
            raise CancelledError
        self._sweeps += 1
        if time.monotonic() >= self._show_from:
            with self._lock:
                if self._bar is None:
                    from tqdm import tqdm

                    quiet = type("quiet", (tqdm,), {"monitor_interval": 0})  # no thread that outlives the run
                    self._bar = quiet(unit=" sweeps", leave=False, mininterval=0.5, miniters=1)
                self._bar.set_description_str(self.phase, refresh=False)
                self._bar.update(self._sweeps - self._bar.n)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> list[T]:
        """Call `function` on each task, and return the results in order."""
        tasks = list(tasks)
        if min(self.threads, len(tasks)) < 2:
            return [function(*task) for task in tasks]
        with ThreadPoolExecutor(min(self.threads, len(tasks))) as pool:
            try:
                return list(pool.map(lambda task: function(*task), tasks))
            except BaseException:
                self._stopped = True
                raise
