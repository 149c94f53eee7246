"""A hint to the memory allocator, for loops that make and drop arrays of about a megabyte."""

from __future__ import annotations

import numpy as np


def reuse_freed_memory() -> None:
    """Once it has freed a large block, glibc keeps smaller ones instead of unmapping each (see man mallopt)."""
    np.empty(30 << 20, np.uint8)  # never touched, so it costs no memory
