"""A file's bytes and its text."""

from __future__ import annotations

import os
import re
from importlib import import_module
from pathlib import Path

FilePath = str | os.PathLike[str]
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class Unreadable(ValueError):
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
            while size <= limit and (block := file.read(1 << 24)):
                blocks.append(block)
                size += len(block)
    except Exception as error:  # each compression has errors of its own
        raise Unreadable(f"{getattr(error, 'strerror', None) or error}.") from None
    if size > limit:
        raise Unreadable(f"It is larger than the limit of {limit // 10**6:,} MB.")
    return b"".join(blocks)


def decode(raw: bytes) -> str:
    """Return the text of UTF-8, UTF-16 or Windows-1252 bytes."""
    from charset_normalizer import from_bytes

    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9, preemptive_behaviour=False).best()
    if match is None or "\0\0" in (text := str(match))[:4096]:
        raise Unreadable("It is not a text file. Save it as text in UTF-8.")
    text = text.removeprefix("\ufeff")
    if text.startswith("```"):  # copied from Markdown
        return re.sub(r"\A```.*|```\s*\Z", "", text)
    return text
