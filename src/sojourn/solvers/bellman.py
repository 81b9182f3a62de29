"""Bellman's equation, and the sweeps that apply it."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sojourn._arrays import Floats, Indices, read_only
from sojourn._jit import helper, kernel
from sojourn._parallel import blocks, run_all
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.rows import ONE, Index, rounding, weighted_sum

_NOWHERE = np.zeros(0)


class Extremes(NamedTuple):
    """The range of the residual Tv - v and of Tv, and how many states changed their choice."""

    least_residual: float
    most_residual: float
    least: float
    most: float
    switches: int


class Backup(NamedTuple):
    """One application of Bellman's operator T. The arrays are the solver's own, and its next step reuses them."""

    values: Floats
    improved: Floats
    choices: Indices
    extremes: Extremes


class Equations:
    """v(s) = max over choices c of r(c) + discount Σ p(c, t) v(t), for the states from `start` to `stop`.

    Those states may lead to earlier ones, whose values are settled, but not to later ones.
    """

    def __init__(
        self, dynamics: Dynamics, rewards: Floats, discount: float, start: int = 0, stop: int | None = None
    ) -> None:
        self.dynamics, self.rewards, self.discount = dynamics, read_only(rewards), float(discount)
        self.start, self.stop = start, dynamics.n_states if stop is None else stop
        self.states = slice(self.start, self.stop)
        self.size = self.stop - self.start
        first, last = int(dynamics.first_choice[self.start]), int(dynamics.first_choice[self.stop])
        self.choices = slice(first, last)
        self.n_choices = last - first
        self.n_transitions = int(dynamics.first_transition[last]) - int(dynamics.first_transition[first])
        self.blocks = blocks(self.start, self.stop, self.n_transitions + 2 * self.n_choices)

    @cached_property
    def rounding(self) -> float:
        """The relative rounding error of any expectation."""
        first = self.dynamics.first_transition
        return rounding(int((first[1:] - first[:-1]).max()))

    def first_choices(self) -> Indices:
        return self.dynamics.first_choice[:-1].copy()

    def back_up(
        self,
        values: Floats,
        improved: Floats,
        choices: Indices,
        drift: float = math.inf,
        ceilings: Floats | None = None,
    ) -> Backup:
        """Set `improved` to Tv, and `choices` to a greedy policy that keeps its old choice in a tie.

        A choice is skipped when its ceiling plus `drift` cannot beat the best so far, so the caller must know
        that sum to bound its value. The ceilings are the rewards, or else `ceilings`, which are then kept fresh.
        """
        known, fresh = (self.rewards, _NOWHERE) if ceilings is None else (read_only(ceilings), ceilings)
        shared = (self.dynamics, self.rewards, self.discount, values, known, drift, fresh, improved, choices)
        if len(self.blocks) == 1:
            return Backup(values, improved, choices, Extremes(*_back_up(*shared, self.start, self.stop)))
        lows, highs, least, most, switches = zip(
            *run_all(lambda block: _back_up(*shared, *block), self.blocks), strict=True
        )
        return Backup(values, improved, choices, Extremes(min(lows), max(highs), min(least), max(most), sum(switches)))

    def action_values(self, values: Floats) -> Floats:
        """r(c) + discount Σ p(c, t) v(t) for every choice."""
        result = np.empty(self.dynamics.n_choices)
        shared = (self.dynamics, self.rewards, self.discount, values, result)
        run_all(lambda block: _action_values(*shared, *block), self.blocks)
        return result

    def gauss_seidel(self, values: Floats, choices: Indices) -> None:
        """Update the states in turn, each from the newest values."""
        _gauss_seidel(self.dynamics, self.rewards, self.discount, values, choices, self.start, self.stop)


@helper
def action_value(dynamics: Dynamics, rewards: Floats, discount: float, values: Floats, choice: Index) -> Any:
    start, stop = dynamics.first_transition[choice], dynamics.first_transition[np.uint64(choice) + ONE]
    return rewards[choice] + discount * weighted_sum(dynamics.probabilities, dynamics.successors, start, stop, values)


@kernel
def _back_up(
    dynamics: Dynamics,
    rewards: Floats,
    discount: float,
    values: Floats,
    ceilings: Floats,
    drift: float,
    fresh_ceilings: Floats,
    improved: Floats,
    choices: Indices,
    start: int,
    stop: int,
) -> tuple[float, float, float, float, int]:
    least_residual = least = math.inf
    most_residual = most = -math.inf
    switches = 0
    for state in range(np.uint64(start), np.uint64(stop)):
        held = chosen = np.uint64(choices[state])
        best = action_value(dynamics, rewards, discount, values, held)
        if len(fresh_ceilings):
            fresh_ceilings[held] = best - drift
        for choice in range(np.uint64(dynamics.first_choice[state]), np.uint64(dynamics.first_choice[state + ONE])):
            if ceilings[choice] + drift > best and choice != held:
                value = action_value(dynamics, rewards, discount, values, choice)
                if len(fresh_ceilings):
                    fresh_ceilings[choice] = value - drift
                if value > best:
                    best, chosen = value, np.uint64(choice)
        improved[state], choices[state] = best, chosen
        switches += int(chosen != held)
        residual = best - values[state]
        least_residual, most_residual = min(least_residual, residual), max(most_residual, residual)
        least, most = min(least, best), max(most, best)
    return least_residual, most_residual, least, most, switches


@kernel
def _action_values(
    dynamics: Dynamics, rewards: Floats, discount: float, values: Floats, result: Floats, start: int, stop: int
) -> None:
    for choice in range(np.uint64(dynamics.first_choice[start]), np.uint64(dynamics.first_choice[stop])):
        result[choice] = action_value(dynamics, rewards, discount, values, choice)


@helper
def relax(dynamics: Dynamics, rewards: Floats, discount: float, values: Floats, choices: Indices, state: int) -> float:
    """Update one state in place, and return the size of the change."""
    best, chosen = -math.inf, np.uint64(choices[state])
    for choice in range(
        np.uint64(dynamics.first_choice[state]), np.uint64(dynamics.first_choice[np.uint64(state) + ONE])
    ):
        value = action_value(dynamics, rewards, discount, values, choice)
        if value > best:
            best, chosen = value, np.uint64(choice)
    change = abs(best - values[state])
    values[state], choices[state] = best, chosen
    return change


@kernel
def _gauss_seidel(
    dynamics: Dynamics, rewards: Floats, discount: float, values: Floats, choices: Indices, start: int, stop: int
) -> None:
    for state in range(np.uint64(start), np.uint64(stop)):
        relax(dynamics, rewards, discount, values, choices, state)
