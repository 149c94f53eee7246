"""See `pybridge.data.spellings`."""

from pybridge.data.spellings import lookalikes

__all__ = ["lookalikes"]
