"""Bounds that hold in floating point, whatever method produced the values. docs/bounds.md has the proofs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Indices, read_only
from sojourn._jit import kernel
from sojourn._parallel import blocks, run_all
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.rows import ONE, rounding

_UNDERFLOW = 1e-305


class Bracket(NamedTuple):
    """The best values lie between `lower` and `upper`, and the policy `choices` earns at least `lower`."""

    values: Floats
    lower: Floats
    upper: Floats
    choices: Indices

    @classmethod
    def around(cls, values: Floats, radius: Floats | float, choices: Indices) -> Bracket:
        """Rounded outwards. A radius of zero marks an exact value."""
        radius = np.where(radius, radius * (1 + 8 * ROUNDOFF) + 8 * ROUNDOFF * np.abs(values), 0)
        return cls(values, values - radius, values + radius, choices)

    def clipped(self, least: float, most: float) -> Bracket:
        values, lower, upper = (np.clip(array, least, most) for array in self[:3])
        return Bracket(values, lower, upper, self.choices)


def discounted_bracket(
    improved: Floats, least_residual: float, most_residual: float, slack: float, discount: float, choices: Indices
) -> Bracket:
    """MacQueen's bounds, from one backup whose entries are each within `slack` of exact."""
    future = discount / (1 - discount)
    shift = future * (least_residual + most_residual) / 2
    radius = future * (most_residual - least_residual) / 2 + (future + 1) * slack
    # This covers the rounding of the shift, and that of a discount which was typed as a decimal.
    radius += (16 + future) * ROUNDOFF * future * max(most_residual, -least_residual)
    radius *= 1 + 16 * ROUNDOFF
    values = improved + shift
    return Bracket(values, values - radius, values + radius, choices)


def shape(dynamics: Dynamics, rewards: Floats, slack: Floats, potential: Floats) -> Floats:
    """The advantages r(c) + Σ p(c, t) (h(t) - h(s)) for a potential h. Their error bounds are added to `slack`.

    As rewards, they define the problem of what h still lacks. Differences keep them accurate where h is large.
    """
    shaped = np.empty(len(rewards))
    shared = (dynamics, read_only(rewards), potential, shaped, slack)
    run_all(lambda block: _shape(*shared, *block), blocks(0, dynamics.n_states, 2 * len(dynamics.successors)))
    return shaped


@kernel
def _shape(
    dynamics: Dynamics, rewards: Floats, potential: Floats, shaped: Floats, slack: Floats, start: int, stop: int
) -> None:
    for state in range(np.uint64(start), np.uint64(stop)):
        for choice in range(np.uint64(dynamics.first_choice[state]), np.uint64(dynamics.first_choice[state + ONE])):
            first, last = (
                np.uint64(dynamics.first_transition[choice]),
                np.uint64(dynamics.first_transition[choice + ONE]),
            )
            change = size = 0.0
            for at in range(first, last):
                term = dynamics.probabilities[at] * (potential[dynamics.successors[at]] - potential[state])
                change += term
                size += abs(term)
            shaped[choice] = rewards[choice] + change
            slack[choice] += rounding(last - first) * size + 2 * ROUNDOFF * abs(shaped[choice]) + _UNDERFLOW
