"""Exploring breadth first in plain Python, which takes any hashable states and actions."""

from __future__ import annotations

import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from sojourn._progress import Progress
from sojourn.errors import ModelError
from sojourn.model.draft import Draft, RewardDraft
from sojourn.model.functions.rules import MOST_OUTCOMES, Limits, Rules, plain_label

_STATES_BETWEEN_REPORTS = 256
_LARGEST_STATE_BYTES = 2**16  # States that keep growing would fill memory long before their number is too large.


class Explorer:
    """States are numbered as they are found. The first `len(has_ended)` have been expanded."""

    def __init__(self, rules: Rules, limits: Limits) -> None:
        self._rules, self.limits = rules, limits
        self.states = list(rules.seeds)
        self.actions: dict[Hashable, int] = {}
        self._positions = {state: position for position, state in enumerate(self.states)}
        self._has_ended = array("b")
        self._choice_states, self._choice_actions, self._first_transition = array("I"), array("I"), array("I", [0])
        self._successors, self._probabilities, self._rewards = array("I"), array("d"), array("d")
        self._named: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("I"), array("d")))

    def run(self, progress: Progress, until: float = math.inf) -> bool:
        """Expand states until the model looks set to have `until` transitions. Return whether none is left."""
        while (done := len(self._has_ended)) < len(self.states):
            if done and len(self._successors) * len(self.states) >= until * done:
                return False
            if done % _STATES_BETWEEN_REPORTS == 0:
                progress.update(note=f"{len(self.states):,} states, {len(self._successors):,} transitions")
                if sys.getsizeof(self.states[done]) > _LARGEST_STATE_BYTES:
                    raise ModelError(
                        f"A state has grown past {_LARGEST_STATE_BYTES:,} bytes: {self.states[done]!r:.200}... "
                        "Keep in the state only what the future depends on."
                    )
            self.expand_next()
        return True

    def expand_next(self) -> None:
        rules, position = self._rules, len(self._has_ended)
        state = self.states[position]
        arguments: tuple[Any, ...] = (state,)
        try:
            has_ended = (position < len(rules.seeds) and rules.seed_has_ended[position]) or rules.has_ended(state)
            self._has_ended.append(bool(has_ended))
            for action in () if has_ended else _iterable(rules.actions(state), "actions", arguments):
                arguments = (state, action) if rules.decides else (state,)
                self._add_outcomes(_iterable(rules.step(*arguments), "step", arguments), arguments)
                self._add_choice(position, action)
        except Exception as error:
            if not isinstance(error, ModelError):
                error.add_note(f"Sojourn was exploring {_call('step', arguments)}.")
            raise

    def _add_choice(self, position: int, action: Hashable) -> None:
        try:
            self._choice_actions.append(self.actions.setdefault(action, len(self.actions)))
        except TypeError:
            raise ModelError(f"Each action must be hashable, such as a tuple, but one is {action!r:.60}.") from None
        self._choice_states.append(position)
        self._first_transition.append(len(self._successors))
        count = max(len(self._successors), len(self._choice_states))
        if len(self.states) > self.limits.states or count > self.limits.transitions:
            self.limits.check(len(self.states), count, self.states[-1])

    def _add_outcomes(self, outcomes: Iterable[Any], arguments: tuple[Any, ...]) -> None:
        states, positions, count = self.states, self._positions, 0
        for outcome in outcomes:
            try:
                probability, successor, reward = outcome
                if probability != 0:  # What cannot happen is not explored: it may lie outside the model.
                    self._probabilities.append(probability)
                    position = positions.setdefault(successor, len(states))
                    if position == len(states):
                        states.append(successor)
                    self._successors.append(position)
                    try:
                        self._rewards.append(reward)
                    except TypeError:
                        self._add_named(reward)
            except (OverflowError, TypeError, ValueError) as error:
                raise ModelError(
                    f"{_call('step', arguments)} must yield (probability, next_state, reward) with a hashable state, "
                    f"but gave {outcome!r:.200}: {error}."
                ) from None
            if (count := count + 1) > MOST_OUTCOMES:
                raise ModelError(
                    f"{_call('step', arguments)} gives more than {MOST_OUTCOMES:,} outcomes. "
                    "Lump an endless tail into one outcome."
                )

    def _add_named(self, reward: Any) -> None:
        named = reward._asdict() if hasattr(reward, "_asdict") else reward
        if not isinstance(named, Mapping):
            raise TypeError("a reward is a number, or a dict or named tuple of numbers")
        for name, amount in named.items():
            transitions, amounts = self._named[str(name)]
            transitions.append(len(self._rewards))
            amounts.append(amount)
        self._rewards.append(0.0)

    def draft(self) -> Draft:
        """What has been expanded so far, in arrays of its own."""
        unnamed = np.array(self._rewards)
        # A plain 0 beside named rewards is just "nothing", and must not add a stream.
        rewards = {"reward": unnamed} if not self._named or unnamed.any() else {}
        for name, (transitions, amounts) in self._named.items():
            rewards.setdefault(name, np.zeros(len(unnamed)))[np.asarray(transitions)] = amounts
        return Draft(
            states=list(map(plain_label, self.states)),
            choice_states=np.array(self._choice_states),
            first_transition=np.array(self._first_transition),
            successors=np.array(self._successors),
            probabilities=np.array(self._probabilities),
            actions=list(map(plain_label, self.actions)) if self._rules.decides else None,
            choice_actions=np.array(self._choice_actions) if self._rules.decides else None,
            rewards={name: RewardDraft(on_transitions=amounts) for name, amounts in rewards.items()},
            terminal=np.array(self._has_ended, bool),
        )


def _iterable(result: Any, function: str, arguments: tuple[Any, ...]) -> Iterable[Any]:
    if isinstance(result, str) or not hasattr(result, "__iter__"):
        wanted = "(probability, next_state, reward) for each outcome" if function == "step" else "the state's actions"
        raise ModelError(f"{_call(function, arguments)} must yield or list {wanted}, but returned {result!r:.60}.")
    return result


def _call(function: str, arguments: tuple[Any, ...]) -> str:
    return f"{function}({', '.join(f'{argument!r:.200}' for argument in arguments)})"
