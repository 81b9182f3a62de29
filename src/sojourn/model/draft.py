"""A model as a source describes it, before any check. Every reader and constructor fills one in."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sojourn._arrays import Floats, Integers, offsets
from sojourn.model.dynamics import pick_rows
from sojourn.model.names import Target


@dataclass
class RewardDraft:
    """A step earns the sum of the parts that are given."""

    on_states: Floats | None = None
    on_choices: Floats | None = None
    on_transitions: Floats | None = None
    is_cost: bool = False

    def picked(self, choices: Integers | slice, transitions: Integers) -> RewardDraft:
        return replace(
            self,
            on_choices=None if self.on_choices is None else self.on_choices[choices],
            on_transitions=None if self.on_transitions is None else self.on_transitions[transitions],
        )


@dataclass
class Draft:
    """States and actions are given by position. Choices may be in any order. The model takes over the arrays."""

    states: Sequence[Hashable]
    choice_states: Integers
    first_transition: Integers
    successors: Integers
    probabilities: Floats
    actions: Sequence[Hashable] | None = None
    """None for a reward process."""
    choice_actions: Integers | None = None
    rewards: dict[str, RewardDraft] = field(default_factory=dict)
    labels: Mapping[str, Target] = field(default_factory=dict)
    terminal: Target = ()
    also_terminal: Target = ()
    """What a user declares beside a file's own terminal states."""
    initial: Any = None
    """A state, a set of equally likely states, a mapping to probabilities, or one probability per state."""
    normalize: bool = False
    source: str | None = None
    """The file's name, for error messages."""
    lines: Integers | None = None
    """The line of each transition in the file, for error messages."""
    line_name: str = "line"
    as_written: Callable[[str | None, int], str] | None = None
    """From a stream's name (None for the probability) and a line to that cell's text, for error messages."""

    @classmethod
    def from_rows(
        cls,
        row_states: Integers,
        row_actions: Integers | None,
        successors: Integers,
        probabilities: Floats,
        **rest: Any,
    ) -> Draft:
        """From one row per transition, in any order. `lines` and `on_transitions` follow the same rows."""
        is_start = _starts_run(row_states)
        if row_actions is not None:
            is_start |= _starts_run(row_actions)
        starts = np.flatnonzero(is_start)
        draft = cls(
            choice_states=row_states[starts],
            choice_actions=None if row_actions is None else row_actions[starts],
            first_transition=np.append(starts, len(row_states)),
            successors=successors,
            probabilities=probabilities,
            **rest,
        )
        keys: Integers = draft.choice_states.astype(np.int64)
        if draft.choice_actions is not None:
            keys = keys * len(rest["actions"]) + draft.choice_actions.astype(np.int64)
        if np.all(keys[1:] > keys[:-1]):
            return draft
        # Each run of adjacent rows stands as a choice so far. Sort the runs, and join those of one choice.
        order, keys = _sorted_stably(keys)
        leads = _starts_run(keys)
        first_transition, transitions = pick_rows(draft.first_transition, order)
        return replace(
            draft._with_transitions(order[leads], first_transition[np.append(leads, True)], transitions),
            choice_states=draft.choice_states[order[leads]],
            choice_actions=None if draft.choice_actions is None else draft.choice_actions[order[leads]],
        )

    def picked(self, choices: Integers) -> Draft:
        """With only `choices`, in that order."""
        first_transition, transitions = pick_rows(self.first_transition, choices)
        return replace(
            self._with_transitions(choices, first_transition, transitions),
            choice_states=self.choice_states[choices],
            choice_actions=None if self.choice_actions is None else self.choice_actions[choices],
        )

    def without_zeros(self) -> Draft:
        """Without the transitions of probability zero. No choice may be empty beforehand."""
        possible = self.probabilities > 0
        lengths = np.add.reduceat(possible, self.first_transition[:-1], dtype=np.uint32)
        return self._with_transitions(slice(None), offsets(lengths), np.flatnonzero(possible))

    def _with_transitions(self, choices: Integers | slice, first_transition: Integers, transitions: Integers) -> Draft:
        return replace(
            self,
            first_transition=first_transition,
            successors=self.successors[transitions],
            probabilities=self.probabilities[transitions],
            lines=None if self.lines is None else self.lines[transitions],
            rewards={name: stream.picked(choices, transitions) for name, stream in self.rewards.items()},
        )


def _sorted_stably(keys: Integers) -> tuple[Integers, Integers]:
    """The order that sorts `keys`, and the keys in that order."""
    bits = len(keys).bit_length()
    if keys.min() < 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    # NumPy sorts numbers several times faster than it finds their order, so each carries its position along.
    packed = np.sort(keys << bits | np.arange(len(keys)))
    return packed & ((1 << bits) - 1), packed >> bits


def _starts_run(keys: Integers) -> np.ndarray[Any, Any]:
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts
