"""Tables that Polars holds: frames, Parquet, Arrow and large delimited files."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from sojourn._arrays import Floats, Integers
from sojourn.errors import ModelError
from sojourn.formats.tables.table import Table

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class SeriesColumn:
    def __init__(self, series: pl.Series) -> None:
        self._series = series
        self.is_numeric = series.dtype.is_numeric()

    def texts(self, rows: Integers) -> list[str]:
        return _as_text(self._series.gather(rows)).to_list()

    def plain_numbers(self) -> Floats:
        series = self._series if self.is_numeric else _as_text(self._series)
        return series.cast(pl.Float64, strict=False).to_numpy(writable=True)

    def encode(self, *others: Self) -> tuple[list[str], list[Integers]]:
        cells = pl.concat([_as_text(column._series) for column in (self, *others)])
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy()
        return distinct.to_list(), np.split(codes, 1 + len(others))


def read_frame(frame: Any) -> Table:
    raise NotImplementedError


def read_columnar(path: Path, is_parquet: bool) -> Table:
    raise NotImplementedError


def read_regular_csv(path: Path, separator: str, header_row: int, header: list[str]) -> Table | None:
    """None if Polars cannot read it."""
    try:
        frame = pl.read_csv(
            path.resolve(),
            has_header=False,
            separator=separator,
            skip_rows=header_row + 1,
            schema={str(position): pl.String for position in range(len(header))},
            glob=False,
        )
    except POLARS_ERRORS:
        return None
    return table_of(str(path), header, frame.get_columns(), header_row + 2, separator=separator)


def table_of(
    source: str | None, header: list[str], columns: Sequence[pl.Series], first_line: int, **kind: Any
) -> Table:
    """Without the empty rows."""
    height = len(columns[0]) if columns else 0
    lines = np.arange(first_line, first_line + height, dtype=np.uint32)
    empty = _may_be_empty(columns[0]).arg_true() if columns else pl.Series()
    for column in columns:
        if len(empty):
            empty = empty.filter(_as_text(column.gather(empty)).str.strip_chars() == "")
    if len(empty):
        kept = np.ones(height, bool)
        kept[empty.to_numpy()] = False
        columns, lines = [column.filter(pl.Series(kept)) for column in columns], lines[kept]
    return Table(source, header, [SeriesColumn(column) for column in columns], lines, **kind)


def _may_be_empty(cells: pl.Series) -> pl.Series:
    return (cells < "!").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).fill_null("")
