"""A file's bytes and its text."""

from __future__ import annotations

import os
import re
from importlib import import_module
from pathlib import Path

from pybridge.errors import PybridgeError

FilePath = str | os.PathLike[str]
MAX_TABLE_BYTES = 2_000_000_000
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class Unreadable(PybridgeError, ValueError):
    """What is wrong with a file. The reader that was called adds the file's name."""


def suffix_of(path: FilePath) -> str:
    """The file's extension in lower case, leaving aside one for compression."""
    name = Path(Path(path).name.lower())
    return (Path(name.stem) if name.suffix in _COMPRESSIONS else name).suffix


def read_bytes(path: FilePath, limit: int) -> bytes:
    """Return the contents of a file, which may be compressed, or raise `Unreadable`."""
    opener = import_module(_COMPRESSIONS.get(Path(path).suffix.lower(), "io")).open
    blocks, size = [], 0
    try:
        with opener(Path(path).expanduser(), "rb") as file:
            step = min(max(os.fstat(file.fileno()).st_size, 1 << 20), limit + 1)
            while size <= limit and (block := file.read(step)):
                blocks.append(block)
                size += len(block)
    except Exception as error:  # each compression has errors of its own
        raise Unreadable(f"{getattr(error, 'strerror', None) or error}.") from None
    if size > limit:
        raise Unreadable(f"It is larger than the limit of {limit // 10**6:,} MB.")
    return b"".join(blocks)


def as_utf8(raw: bytes) -> bytes:
    """Return UTF-8, UTF-16 or Windows-1252 text as UTF-8, without a byte-order mark or Markdown's code fence."""
    from bs4 import UnicodeDammit

    if not raw:
        return raw
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    unchanged = decoded.original_encoding == "utf-8" and not decoded.contains_replacement_characters
    raw = decoded.markup if unchanged else (decoded.unicode_markup or "").encode()
    if b"\0\0" in raw[:4096]:
        raise Unreadable("It is not a text file. Save it as text in UTF-8.")
    return re.sub(rb"\A```[^\r\n]*+|```\s*+\Z", b"", raw) if raw.startswith(b"```") else raw
