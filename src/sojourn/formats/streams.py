"""Which of a table's remaining columns are rewards or costs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sojourn.formats.tables import Table
from sojourn.formats.tables.headers import plain_name

_NOT_REWARDS = re.compile(r"(id|index|row|rowid|line|no|nr|number|count|n|unnamed:?\d*|column\d+)?")


class Stream(NamedTuple):
    column: int
    is_cost: bool


def declared(header: str, kinds: Collection[str]) -> tuple[str, str] | None:
    """The kind and name in a header such as `cost: fuel`."""
    kind, colon, name = header.partition(":")
    return (kind, name.strip()) if colon and (kind := kind.strip().casefold()) in kinds else None


def find_streams(table: Table, found: Mapping[str, int], spare: Collection[int]) -> dict[str, Stream]:
    """The reward and cost columns in `found`, and each of `spare` that is called a reward or holds numbers."""
    streams = {kind: Stream(found[kind], kind == "cost") for kind in ("reward", "cost") if kind in found}
    has_main = bool(streams)
    for column in spare:
        name = table.header[column]
        words = set(re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
        is_cost = bool(words & {"cost", "costs"}) and not words & {"saving", "savings", "saved", "avoided"}
        if declaration := declared(name, ("reward", "cost")):
            name, is_cost = declaration[1] or declaration[0], declaration[0] == "cost"
        elif not (is_cost or words & {"reward", "rewards"}):
            if _NOT_REWARDS.fullmatch(plain_name(name)) or not table.holds_numbers(column):
                continue
            # A mistyped cost would be maximized.
            if not has_main and (meant := difflib.get_close_matches(plain_name(name), ("reward", "cost"), 1, 0.75)):
                raise table.error(
                    f"There is a column {name!r}. Did you mean {meant[0]!r}? If not, name it 'reward: {name}'."
                )
        if name in streams:
            raise table.error(f"More than one column is named {name!r}. Rename one.")
        streams[name] = Stream(column, is_cost)
    return dict(sorted(streams.items(), key=lambda item: item[1].column))
