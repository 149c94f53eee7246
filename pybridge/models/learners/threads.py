"""One thread for linear algebra while a model is learned.

More threads would change the last digits of sums, and on matrices this small they burn more time than they save.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_lock, _first_process = threading.RLock(), os.getpid()


def _renew_lock() -> None:
    """Another thread may hold the lock at a fork, and that thread does not live on in the child."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit belongs to the process, and only the thread that set it can lift it, so threads take turns."""
    with _lock, _libraries().limit(limits=1):
        yield


@contextmanager
def no_openmp_threads() -> Iterator[None]:
    """OpenMP's threads do not survive a fork, as in R's mclapply, and a child that waits for them hangs."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(limits=1, user_api="openmp"):
        yield


def safe_after_fork() -> AbstractContextManager[None]:
    """Let a user's model have its threads, except in a forked process."""
    return nullcontext() if os.getpid() == _first_process else no_openmp_threads()
