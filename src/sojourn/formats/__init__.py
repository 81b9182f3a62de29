"""Reading and writing models and policies. A file's name tells its format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sojourn.formats import foreign
from sojourn.formats.tables import Source, read_table
from sojourn.formats.transitions import read_draft
from sojourn.model import MDP, MRP
from sojourn.model.names import Target
from sojourn.model.process import build

__all__ = ["read", "read_table"]


def read(
    source: Source,
    *,
    terminal: Target = (),
    normalize: bool = False,
    initial: Any = None,
    labels: Mapping[str, Target] | None = None,
    **options: Any,
) -> MDP | MRP:
    """The model in a file or a data frame: an MDP, or an MRP if it has no actions.

    `terminal` and `labels` add to what the file declares, and `initial` replaces its start. A table also takes
    `columns`, such as `{"action": "treatment"}`, and a workbook takes `sheet`.
    """
    if isinstance(source, str | os.PathLike) and foreign.handles(Path(source)):
        draft = foreign.read_draft(Path(source), **options)
    else:
        draft = read_draft(source, **options)
    draft.labels = {**draft.labels, **(labels or {})}
    draft.also_terminal = terminal
    draft.normalize |= normalize
    if initial is not None:
        draft.initial = initial
    return build(draft)
