"""Writing UMB. What the format has no place for goes where other tools pass over it."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sojourn._arrays import Mask
from sojourn.formats.foreign import numbered, spelling
from sojourn.formats.foreign.archives import write_archive
from sojourn.formats.foreign.umb import OUR_VERSION, OURS, VERSION
from sojourn.model.process import MDP, Model

_DOUBLE = {"type": "double", "size": 64}
_BOOL = {"type": "bool", "size": 1}


def write(model: Model, path: Path) -> None:
    members = _Contents(model).members.items()
    write_archive(path, ((name, array.astype(dtype, copy=False).tobytes()) for name, (array, dtype) in members))


class _Contents:
    """Each member's array, and the type that it takes in the file."""

    def __init__(self, model: Model) -> None:
        dynamics = model.dynamics
        starts = numbered.start_states(model)
        self._annotations: dict[str, dict[str, Any]] = {}
        self.members: dict[str, tuple[NDArray[Any], str]] = {
            "state-to-choices.bin": (dynamics.first_choice, "<u8"),
            "state-is-initial.bin": (_bits(starts), "u1"),
            "choice-to-branches.bin": (dynamics.first_transition, "<u8"),
            "branch-to-target.bin": (dynamics.successors, "<u8"),
            "branch-to-probability.bin": (dynamics.probabilities, "<f8"),
        }
        actions = [*map(str, model.actions), *[""] * bool(model.is_terminal.any())] if isinstance(model, MDP) else []
        if actions:
            self.members["actions/choices/values.bin"] = np.minimum(model.choice_actions, len(model.actions)), "<u4"
            encoded = [action.encode() for action in actions]
            self.members["actions/choices/string-mapping.bin"] = np.cumsum([0, *map(len, encoded)]), "<u8"
            self.members["actions/choices/strings.bin"] = _text(b"".join(encoded))
        for name, members in model.labels.items():
            self._annotate("aps", name, "states", _BOOL, _bits(members), "u1")
        for name, stream in model.rewards.items():
            self._annotate("rewards", name, "choices", _DOUBLE, stream.expected, "<f8")
        self._add_ours(model, starts)
        index = {
            "format-version": VERSION,
            "format-revision": 0,
            "file-data": {"tool": "Sojourn"},
            "transition-system": {
                "time": "discrete",
                "#players": int(isinstance(model, MDP)),
                "#states": dynamics.n_states,
                "#initial-states": int(np.count_nonzero(starts)),
                "#choices": dynamics.n_choices,
                "#choice-actions": len(actions),
                "#branches": len(dynamics.successors),
                "#branch-actions": 0,
                "#observations": 0,
                "branch-probability-type": _DOUBLE,
            },
            **({"annotations": self._annotations} if self._annotations else {}),
        }
        self.members = {"index.json": _text(json.dumps(index, indent=1).encode()), **self.members}

    def _add_ours(self, model: Model, starts: Mask) -> None:
        weighted = model.initial is not None and np.ptp(model.initial[starts]) > 0
        # Storm refuses branch rewards where a target repeats, so other tools see only each choice's mean.
        detailed = {
            name: each.per_transition for name, each in model.rewards.items() if each.per_transition is not None
        }
        for position, rewards in enumerate(detailed.values()):
            self.members[f"{OURS}/branch-to-reward-{position}.bin"] = rewards, "<f8"
        ours = {
            "version": OUR_VERSION,
            "branch-rewards": list(detailed),
            "named-states": model.states != range(len(model.states)),
            "costs": [name for name, stream in model.rewards.items() if stream.is_cost],
            "start": "none" if model.initial is None else "weighted" if weighted else "even",
        }
        self.members[f"{OURS}/index.json"] = _text(json.dumps(ours).encode())
        self.members[f"{OURS}/actions.json"] = _text(spelling.encode(model.actions))
        self.members[f"{OURS}/state-is-terminal.bin"] = _bits(model.is_terminal), "u1"
        if ours["named-states"]:
            self.members[f"{OURS}/states.json"] = _text(spelling.encode(model.states))
        if weighted:
            self.members[f"{OURS}/state-to-start.bin"] = model.start(), "<f8"

    def _annotate(
        self, group: str, name: str, entity: str, kind: dict[str, Any], values: NDArray[Any], dtype: str
    ) -> None:
        entries = self._annotations.setdefault(group, {})
        key = name if re.fullmatch("[a-z][0-9a-z_-]{0,39}", name) else str(len(entries))
        entries[key] = {"alias": name, "applies-to": [entity], "type": kind}
        self.members[f"annotations/{group}/{key}/{entity}/values.bin"] = values, dtype


def _text(content: bytes) -> tuple[NDArray[np.uint8], str]:
    return np.frombuffer(content, np.uint8), "u1"


def _bits(mask: Mask) -> NDArray[np.uint8]:
    return np.packbits(np.pad(mask, (0, -len(mask) % 64)), bitorder="little")
