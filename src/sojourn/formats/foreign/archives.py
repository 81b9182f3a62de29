"""Compressed files and tar archives, unpacked in memory and within limits."""

from __future__ import annotations

import gzip
import io
import lzma
import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sojourn._files import atomic_write
from sojourn.errors import ModelError

# Beyond FREELY_UNPACKED bytes, a file may grow at most MOST_GROWTH times. Real models grow 10 to 100 times.
FREELY_UNPACKED = 2**28
MOST_GROWTH = 500
_WORKING_COPIES = 3  # A reader holds the file, what it has parsed, and the model.
_PIECE = 2**20


def machine_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**36


def require_memory(size: int, what: str) -> None:
    """Refuse `size` bytes of input if the model built from them could not fit."""
    if size * _WORKING_COPIES > machine_memory():
        raise ModelError(f"{what} would need more than this machine's {machine_memory() / 1e9:.0f} GB of memory.")


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed if its first bytes say gzip or xz."""
    with path.open("rb") as file:
        require_memory(path.stat().st_size, "Reading the file")
        magic = file.peek(6)
        if not magic.startswith((b"\x1f\x8b", b"\xfd7zXZ\0")):
            yield file
            return
        content = io.BytesIO()
        try:
            with gzip.open(file) if magic.startswith(b"\x1f") else lzma.open(file) as stream:
                while content.write(stream.read(_PIECE)):
                    require_memory(content.tell(), "Unpacking the file")
                    if content.tell() > max(FREELY_UNPACKED, MOST_GROWTH * file.tell()):
                        raise ModelError(
                            f"It unpacks to over {MOST_GROWTH} times its size, which could exhaust memory. "
                            "If you trust it, decompress it first."
                        )
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise ModelError(f"The compressed file is truncated or damaged: {error}.") from None
    content.seek(0)
    yield content


@contextmanager
def packed(path: Path) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    """A file to write, atomically, and compressed as its name says."""
    with atomic_write(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
                yield zipped
        elif path.suffix.lower() == ".xz":
            with lzma.open(file, "wb", preset=1) as squeezed:
                yield squeezed
        else:
            yield file


class Archive:
    """The regular files of an uncompressed tar archive."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self.members: dict[str, tarfile.TarInfo] = {}
        try:
            with tarfile.open(fileobj=file, mode="r:") as archive:
                for member in archive:
                    if not 0 <= member.size <= size - member.offset_data or member.issparse():
                        raise tarfile.ReadError(f"{member.name!r} claims {member.size:,} bytes that are not there")
                    if member.isfile():
                        self.members[posixpath.normpath(member.name).lstrip("/")] = member
                if archive.offset >= size:  # Otherwise a lost member would pass for one that was left out.
                    raise tarfile.ReadError("the end marker is missing")
                file.seek(archive.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("a member's header cannot be read")
        except (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError) as error:
            raise ModelError(f"The tar archive is truncated or damaged: {error}.") from None

    def read(self, name: str) -> NDArray[np.uint8]:
        member = self.members[name]
        content: Any = np.empty(member.size, np.uint8)
        self._file.seek(member.offset_data)
        self._file.readinto(content)  # type: ignore[attr-defined]
        return content
