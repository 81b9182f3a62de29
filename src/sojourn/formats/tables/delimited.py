"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from sojourn.errors import ModelError
from sojourn.formats.foreign import COMPRESSED
from sojourn.formats.tables.headers import ROWS_SEARCHED, Spellings, find_header
from sojourn.formats.tables.table import Table

SEPARATORS = "\t;|, "  # A tie goes to the first: a comma may be a decimal mark, and a space part of a name.
LARGE_BYTES = 2_000_000  # From here on, Polars repays the time that importing it takes.
_HEAD_BYTES = 1 << 18


class Layout(NamedTuple):
    separator: str
    header_row: int
    header: list[str]


def read_delimited(path: Path, expected: Spellings) -> Table:
    try:
        content: Path | bytes = _unpacked(path) if path.suffix.lower() in COMPRESSED else path
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        if size >= LARGE_BYTES and (table := _read_large(content, path.name, expected)):
            return table
        text = _decode(content.read_bytes() if isinstance(content, Path) else content, path)
        layout = _find_layout(text, expected)
        rows = _records(text, layout.separator)
        return Table.from_rows(path.name, rows, layout.header_row, layout.separator)
    except csv.Error as error:
        raise ModelError(
            f"{path.name}: This cannot be read as a table: {error}. Look for a stray quotation mark."
        ) from None


def _unpacked(path: Path) -> bytes:
    from sojourn.formats.foreign.archives import unpacked

    with unpacked(path) as file:
        return file.read()


def _read_large(content: Path | bytes, name: str, expected: Spellings) -> Table | None:
    """None for anything irregular, which the slower reader then reads or explains."""
    from sojourn.formats.tables.frames import read_regular_csv

    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        head = (file.read(_HEAD_BYTES) + file.readline(LARGE_BYTES)).decode("utf-8-sig", "replace")
    if "\0" in head or "\n" not in head:
        return None
    layout = _find_layout(head, expected)
    if layout.separator == " " or f'{layout.separator} "' in head:
        return None
    return read_regular_csv(content, name, *layout)


def _decode(data: bytes, path: Path) -> str:
    text = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None or "\0" in str(text):
        raise ModelError(
            f"{path.name}: This is not text in a known encoding. Save it as CSV UTF-8, or correct its name."
        )
    if not str(text).strip():
        raise ModelError(f"{path.name}: The file is empty.")
    return str(text)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _find_layout(text: str, expected: Spellings) -> Layout:
    """With the separator that reveals the most expected names, or else splits the most rows alike."""
    head = text[:_HEAD_BYTES]
    candidates: list[tuple[tuple[int, bool, int], Layout]] = []
    for separator in [each for each in SEPARATORS if each in head] or ",":
        try:
            rows = list(islice(_records(head, separator), ROWS_SEARCHED))
        except csv.Error:
            continue
        header = find_header(rows, expected)
        alike = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        merit = (header.roles, separator != " " and alike > 1, alike)
        candidates.append((merit, Layout(separator, header.row, rows[header.row])))
    if not candidates:
        raise csv.Error("a cell never ends")
    return max(candidates, key=lambda candidate: candidate[0])[1]
