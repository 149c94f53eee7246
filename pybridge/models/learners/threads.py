"""One thread for linear algebra while a model is learned or used.

More threads would change the last digits of sums, and on matrices this small they burn more time than they save.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _Users:
    """The limit belongs to the process, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.limit: Any = None


_users = _Users()
if hasattr(os, "register_at_fork"):  # another thread may hold the lock, and it does not live on in the child
    os.register_at_fork(after_in_child=lambda: _Users.__init__(_users))


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    with _users.lock:
        if not _users.count:
            _users.limit = _libraries().limit(limits=1)
        _users.count += 1
    try:
        yield
    finally:
        with _users.lock:
            _users.count -= 1
            if not _users.count:
                _users.limit.restore_original_limits()


@contextmanager
def no_openmp_threads() -> Iterator[None]:
    """OpenMP's threads do not survive a fork, as in R's mclapply, and a child that waits for them hangs."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(limits=1, user_api="openmp"):
        yield
