"""From a table with one row per transition, or a square one, to a draft of a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sojourn.formats.tables import Source, Table, read_table
from sojourn.model.draft import Draft, RewardDraft

SPELLINGS = {
    "next_state": (
        *("idstateto", "to_state", "state_to", "to", "next", "successor", "destination", "target", "target_state"),
        *("new_state", "end_state", "state'", "s'", "s_prime", "s_next", "next_s", "sp", "s2", "dst", "dest"),
    ),
    "state": ("idstatefrom", "from_state", "state_from", "current_state", "from", "source", "origin", "s", "src"),
    "action": ("idaction", "actions", "decision", "choice", "control", "act", "a"),
    "probability": ("transition_probability", "probabilities", "prob", "proba", "chance", "pr", "p"),
    "reward": ("rewards", "payoff", "r"),
    "cost": ("costs",),
}


def read_draft(source: Source, *, columns: Mapping[str, str] | None = None, sheet: str | None = None) -> Draft:
    table = read_table(source, SPELLINGS, sheet=sheet)
    found = table.find(SPELLINGS, ("state", "next_state", "probability"), columns)
    states, (row_states, successors) = table.labels(found["state"], found["next_state"])
    actions, (row_actions,) = table.labels(found["action"]) if "action" in found else (None, (None,))
    streams = {role: found[role] for role in ("reward", "cost") if role in found}
    return Draft.from_rows(
        row_states,
        row_actions,
        successors,
        table.numbers(found["probability"], strict=False),
        states=states,
        actions=actions,
        rewards={name: RewardDraft(on_transitions=table.numbers(at, strict=False)) for name, at in streams.items()},
        source=table.source,
        lines=table.lines,
    )
