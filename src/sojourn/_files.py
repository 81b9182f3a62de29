"""Writing a file so that a failure never damages what was there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only once it is complete."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # A device or pipe must not be replaced.
        with target.open("wb") as stream:
            yield stream
        return
    scratch = target.with_name(f".sojourn-{os.urandom(8).hex()}.tmp")
    try:
        with scratch.open("xb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.filename == str(scratch):
            error.filename = os.fspath(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)
