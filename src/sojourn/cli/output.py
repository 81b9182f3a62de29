"""Printing results as tables and as JSON."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import typer

from sojourn.model.display import plain

__all__ = ["AsJson", "plain", "print_json", "print_table"]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left and the rest right. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(Text(plain(header)), justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # A pipe has no edge to wrap at.
    console.print(table)


def print_json(document: object) -> None:
    """Strict JSON: infinities become the strings "inf" and "-inf", and NaN becomes null."""
    print(json.dumps(_jsonable(document), ensure_ascii=False))


def _jsonable(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        return _jsonable(item.tolist())
    if isinstance(item, float):
        return item if math.isfinite(item) else None if math.isnan(item) else str(item)
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, dict):
        return {str(key): _jsonable(value) for key, value in item.items()}
    if isinstance(item, list | tuple | range):
        return [_jsonable(each) for each in item]
    return str(item)
