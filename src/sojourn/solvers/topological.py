"""Solving reduced equations one strongly connected component after another."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices, read_only
from sojourn._jit import kernel
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.adaptive import adaptive
from sojourn.solvers.bellman import Equations, relax
from sojourn.solvers.driver import Run
from sojourn.solvers.goals import ResidualGoal
from sojourn.solvers.linear.matrix import is_small
from sojourn.solvers.reduction import Reduced

_MOST_SWEEPS = 200
_WORK_PER_CALL = 5_000_000  # Transitions. Returning to Python this often keeps Ctrl-C quick.


def settle(reduced: Reduced, rewards: Floats, values: Floats, choices: Indices, goal: ResidualGoal, run: Run) -> None:
    """Improve `values` and `choices` in place. Sweeps settle most components, and policy iteration the rest."""
    dynamics, first, rewards = reduced.dynamics, reduced.components, read_only(rewards)
    most_sweeps = 1 if is_small(dynamics.n_states) else _MOST_SWEEPS
    component, batch = 0, dynamics.n_states * (most_sweeps == 1)
    while component < len(first) - 1:
        shared = (dynamics, rewards, values, choices, goal.relative, goal.absolute, first)
        component, slow = _sweep_components(*shared, component, most_sweeps)
        run.progress.update(note=f"{first[component] - 1:,} of {dynamics.n_states - 1:,} states")
        if slow and not run.exhausted:
            # Taking ever more components at once bounds the overhead when thousands of small ones are slow.
            end = min(max(component + 1, int(np.searchsorted(first, first[component] + batch))), len(first) - 1)
            equations = Equations(dynamics, rewards, 1.0, int(first[component]), int(first[end]))
            run.drive(
                equations, adaptive(equations, values, choices, goal, in_order=True, ends=not reduced.cyclic), goal
            )
            component, batch = end, min(2 * batch + 8, dynamics.n_states) if equations.size < 2000 + batch else batch
        elif slow:
            component += 1


@kernel
def _sweep_components(
    dynamics: Dynamics,
    rewards: Floats,
    values: Floats,
    choices: Indices,
    relative: float,
    absolute: Floats,
    first: Indices,
    component: int,
    most_sweeps: int,
) -> tuple[int, bool]:
    """Return the first component that is not settled, and whether that is because it is slow."""
    work = 0
    while component < len(first) - 1 and work < _WORK_PER_CALL:
        start, stop = np.uint64(first[component]), np.uint64(first[component + 1])
        earlier = math.inf
        for sweep in range(1, most_sweeps + 1):
            distance = 0.0
            for state in range(start, stop):
                change = relax(dynamics, rewards, 1.0, values, choices, state)
                allowed = absolute[state] + relative * abs(values[state])
                if change > distance * allowed:
                    distance = change / allowed
            work += 4 * int(stop - start)
            if distance <= 0.5 or stop - start == 1:
                break
            if sweep == most_sweeps:
                return component, True
            if sweep % 8 == 0:
                if distance * (distance / earlier) ** ((most_sweeps - sweep) / 8) > 1:
                    return component, True
                earlier = distance
        component += 1
    return component, False


@kernel
def estimate(dynamics: Dynamics, rewards: Floats, values: Floats, choices: Indices) -> None:
    """A first guess, in one pass: a move to a later state counts as staying put.

    Starting from zero, a policy that loses a little for ever would look best until the values had sunk far enough.
    """
    for state in range(1, len(values)):
        best = -math.inf
        for choice in range(dynamics.first_choice[state], dynamics.first_choice[state + 1]):
            total, known = rewards[choice], 0.0
            for transition in range(dynamics.first_transition[choice], dynamics.first_transition[choice + 1]):
                if dynamics.successors[transition] < state:
                    total += dynamics.probabilities[transition] * values[dynamics.successors[transition]]
                    known += dynamics.probabilities[transition]
            if known and total / known > best:
                best, choices[state] = total / known, choice
        values[state] = best if abs(best) < 1e200 else 0.0
