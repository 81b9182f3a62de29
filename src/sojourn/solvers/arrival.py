"""The best expected reward until the process ends, with a proven bound."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Indices, Mask
from sojourn.solvers.certificates import Bracket, padded_excess, proves_radius, shape
from sojourn.solvers.driver import Run
from sojourn.solvers.goals import TINY, ResidualGoal
from sojourn.solvers.linear.matrix import is_small
from sojourn.solvers.reduction import Reduced, Task, lift, reduce
from sojourn.solvers.topological import estimate, settle

_ROUNDS = 4
_EXPECTED_STEPS = 1e3  # A first guess at how much a residual is amplified. A wrong one costs another round.
_MACHINE_PRECISION = 64 * ROUNDOFF
_FLOOR = 1e-300


def arrive(task: Task, policy: Indices, tolerance: float, pointwise: bool, run: Run) -> tuple[Bracket, Mask]:
    """Fill in `policy` inside. Return the bracket, which has the payoffs outside, and the states that stop.

    `tolerance` is relative to each value if `pointwise`, and otherwise to the largest.
    """
    if not task.inside.any():
        return Bracket(task.payoffs.copy(), task.payoffs.copy(), task.payoffs.copy(), policy), task.inside
    reduced = reduce(task)
    values, radius, choices = _refine(reduced, tolerance, pointwise, run)
    stopped = lift(task, reduced, choices, policy)
    values = np.where(task.inside, values[reduced.of_state], task.payoffs)
    return Bracket.around(values, radius[reduced.of_state], policy), stopped


def first_guess(reduced: Reduced) -> tuple[Floats, Indices]:
    values, choices = np.zeros(reduced.dynamics.n_states), reduced.dynamics.first_choice[:-1].copy()
    if reduced.cyclic and reduced.rewards.min() < 0 and len(reduced.components) < len(values):
        estimate(reduced.dynamics, reduced.rewards, values, choices)
    return values, choices


def _refine(reduced: Reduced, tolerance: float, pointwise: bool, run: Run) -> tuple[Floats, Floats, Indices]:
    """Solve, bound the error, and while that is too large solve for the error as a problem of its own."""
    dynamics, rewards, slack = reduced.dynamics, reduced.rewards, reduced.slack
    size = dynamics.n_states
    relative = _MACHINE_PRECISION if is_small(size) else max(tolerance / _EXPECTED_STEPS, _MACHINE_PRECISION)
    goal = ResidualGoal(relative, np.full(size, _FLOOR), pointwise)
    correction, choices = first_guess(reduced)
    values, best = np.zeros(size), None
    for _ in range(_ROUNDS):
        settle(reduced, rewards, correction, choices, goal, run)
        values = values + correction
        rewards = shape(dynamics, rewards, slack, correction)
        scale = np.abs(values) + TINY if pointwise else np.full(size, np.abs(values).max() + TINY)
        radius, residual = _radius(
            reduced, rewards, slack, choices, scale, 0.0 if is_small(size) else tolerance / 2, run
        )
        with np.errstate(over="ignore"):
            error = float((radius / scale).max())
        if best is not None and not error < best[0] / 2 and best[0] < np.inf:
            break
        best = error, (values, radius, choices.copy())
        if error <= (min(tolerance, 1e-12) if is_small(size) else tolerance) / 1.1 or run.exhausted:
            break
        wanted = residual * (1e-6 if error == np.inf or is_small(size) else tolerance / error / 8)
        goal, correction = ResidualGoal(_MACHINE_PRECISION, wanted * scale + _FLOOR, pointwise), np.zeros(size)
    assert best is not None
    return best[1]


def _radius(
    reduced: Reduced, advantages: Floats, slack: Floats, choices: Indices, scale: Floats, enough: float, run: Run
) -> tuple[Floats, float]:
    """A radius that `proves_radius` accepts, or infinity; and the largest residual as a share of `scale`.

    The radius is the value of the same process when it earns each choice's excess and a margin. Any value above
    that will do, so the search starts from `enough` times the scale and ends once nothing rises.
    """
    dynamics = reduced.dynamics
    padded, residual = padded_excess(dynamics, advantages, slack, choices, scale)
    radius = enough * scale
    radius[0] = 0
    goal = ResidualGoal(0.0, 0.75 * residual * scale + _FLOOR, True, rises_only=enough > 0)
    settle(reduced, padded, radius, choices.copy(), goal, run)
    if not proves_radius(dynamics, advantages, slack, choices, radius):
        radius[1:] = np.inf
    return radius, residual
