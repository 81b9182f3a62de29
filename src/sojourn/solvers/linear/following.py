"""Sweeps under a fixed policy, on a compact copy of its rows."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices, read_only
from sojourn._jit import kernel
from sojourn._parallel import blocks, run_all
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.bellman import Equations
from sojourn.solvers.linear.matrix import row_offsets
from sojourn.solvers.rows import ONE, weighted_sum


class Follower:
    """Adds up d + (discount P) d + (discount P)² d + ... for a policy, given its residual d."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations
        dynamics, size = equations.dynamics, equations.size
        self._first, self._successors, self._probabilities = dynamics[1:]
        self._room = (np.empty(size + 1, np.uint32), np.empty(0, np.uint32), np.empty(0))
        self._term, self._next_term = np.empty((2, size))
        self._blocks = equations.blocks

    def start(self, choices: Indices, residual: Floats) -> None:
        self._term[:] = residual
        dynamics = self._equations.dynamics
        if dynamics.n_choices == dynamics.n_states:
            return
        first, successors, probabilities = self._room
        length = row_offsets(dynamics, choices, first)
        if length > len(successors):
            self._room = first, successors, probabilities = first, np.empty(length, np.uint32), np.empty(length)
        self._blocks = blocks(0, len(choices), length + 2 * len(choices))
        run_all(lambda block: _copy_rows(dynamics, choices, first, successors, probabilities, *block), self._blocks)
        self._first, self._successors, self._probabilities = (
            read_only(first),
            read_only(successors),
            read_only(probabilities),
        )

    def sweep(self, total: Floats) -> float:
        """Add the next term to `total`, and return its span."""
        rows = (self._first, self._successors, self._probabilities)
        shared = (*rows, self._equations.discount, self._term, self._next_term, total)
        lows, highs = zip(*run_all(lambda block: _follow(*shared, *block), self._blocks), strict=True)
        self._term, self._next_term = self._next_term, self._term
        return max(highs) - min(lows)


@kernel
def _copy_rows(
    dynamics: Dynamics,
    choices: Indices,
    first: Indices,
    successors: Indices,
    probabilities: Floats,
    start: int,
    stop: int,
) -> None:
    for state in range(np.uint64(start), np.uint64(stop)):
        source = np.uint64(dynamics.first_transition[choices[state]])
        for at in range(np.uint64(first[state]), np.uint64(first[state + ONE])):
            successors[at], probabilities[at] = dynamics.successors[source], dynamics.probabilities[source]
            source += ONE


@kernel
def _follow(
    first: Indices,
    successors: Indices,
    probabilities: Floats,
    discount: float,
    term: Floats,
    next_term: Floats,
    total: Floats,
    start: int,
    stop: int,
) -> tuple[float, float]:
    least, most = math.inf, -math.inf
    for state in range(np.uint64(start), np.uint64(stop)):
        value = next_term[state] = discount * weighted_sum(
            probabilities, successors, first[state], first[state + ONE], term
        )
        total[state] += value
        least, most = min(least, value), max(most, value)
    return least, most
