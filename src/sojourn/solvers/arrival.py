"""The best expected reward until the process ends, with a proven bound."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Indices, Mask
from sojourn._jit import kernel
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.certificates import Bracket, outwards, padded_excess, proves_radius, shape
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
    values, radius, choices = _refine(reduced, tolerance, pointwise, task.capped, run)
    stopped = lift(task, reduced, choices, policy)
    bracket = Bracket(np.empty(len(policy)), np.empty(len(policy)), np.empty(len(policy)), policy)
    _spread(reduced.of_state, values, radius, task.payoffs, bracket)
    return bracket, stopped


@kernel
def _spread(of_state: Indices, values: Floats, radius: Floats, payoffs: Floats, bracket: Bracket) -> None:
    for state, own in enumerate(of_state):
        value = bracket.values[state] = values[own] if own else payoffs[state]
        reach = outwards(value, radius[own]) if own else 0.0
        bracket.lower[state], bracket.upper[state] = value - reach, value + reach


def first_guess(reduced: Reduced) -> tuple[Floats, Indices]:
    values, choices = np.zeros(reduced.dynamics.n_states), reduced.dynamics.first_choice[:-1].copy()
    if reduced.cyclic and reduced.rewards.min() < 0 and len(reduced.components) < len(values):
        estimate(reduced.dynamics, reduced.rewards, values, choices)
    return values, choices


def _refine(
    reduced: Reduced, tolerance: float, pointwise: bool, capped: bool, run: Run
) -> tuple[Floats, Floats, Indices]:
    """Solve, bound the error, and while that is too large solve for the error as a problem of its own."""
    dynamics, rewards, slack = reduced.dynamics, reduced.rewards, reduced.slack
    size, small = dynamics.n_states, is_small(dynamics.n_states)
    wanted = min(tolerance, 1e-12) if small else tolerance
    relative = _MACHINE_PRECISION if small else max(tolerance / _EXPECTED_STEPS, _MACHINE_PRECISION)
    goal = ResidualGoal(relative, np.full(size, _FLOOR), pointwise)
    correction, choices = first_guess(reduced)
    values: Floats | None = None
    share, least_error = 1.0, np.inf
    for _ in range(_ROUNDS):
        settle(reduced, rewards, correction, choices, goal, run)
        values = correction if values is None else values + correction
        rewards = advantages = shape(dynamics, rewards, slack, correction)
        scale = np.abs(values) + TINY if pointwise else np.full(size, np.abs(values).max() + TINY)
        stretch = 0.0
        if capped:
            advantages, stretch = _without_rivals_near_one(dynamics, rewards, values, choices, wanted / 4)
        radius, residual = _radius(reduced, advantages, slack, choices, scale, share, 0 if small else wanted / 2, run)
        if stretch:
            radius += stretch * (values + radius)
        with np.errstate(over="ignore"):
            error = float((radius / scale).max())
        if not error > 2 * least_error:
            best = values, radius, choices.copy()
        if error <= wanted / 1.1 or least_error / 2 < error < np.inf or run.exhausted:
            break
        least_error = min(error, least_error)
        shortfall = min(max(wanted / error / 8, 1e-6), 0.1)
        share = max(share * shortfall, 1e-9)
        allowed = residual * (1e-6 if small else shortfall) * scale + _FLOOR
        goal, correction = ResidualGoal(_MACHINE_PRECISION, allowed, pointwise), np.zeros(size)
    return best


def _without_rivals_near_one(
    dynamics: Dynamics, advantages: Floats, values: Floats, choices: Indices, nearness: float
) -> tuple[Floats, float]:
    """Where a probability is nearly 1, choices tie and can stall for ages, but none can beat 1.

    So those states need check only the choice taken, if all upper bounds are then stretched by the share returned.
    """
    near = values >= 1 - nearness
    if not near.any():
        return advantages, 0.0
    screened = np.where(np.repeat(near, np.diff(dynamics.first_choice)), -1.0, advantages)
    screened[choices] = advantages[choices]
    return screened, max(1 / float(values[near].min()) - 1, 0) + 8 * ROUNDOFF


def _radius(
    reduced: Reduced,
    advantages: Floats,
    slack: Floats,
    choices: Indices,
    scale: Floats,
    share: float,
    enough: float,
    run: Run,
) -> tuple[Floats, float]:
    """A radius that `proves_radius` accepts, or infinity; and the largest residual as a share of `scale`.

    The radius is the value of the same process when it earns each choice's excess and a margin. Any value above
    that will do, so the search starts from `enough` times the scale and ends once nothing rises.
    """
    dynamics = reduced.dynamics
    padded, residual = padded_excess(dynamics, advantages, slack, choices, scale, share)
    radius = enough * scale
    radius[0] = 0
    goal = ResidualGoal(0.0, 0.75 * share * residual * scale + _FLOOR, True, enough > 0, float(scale.max()))
    settle(reduced, padded, radius, choices.copy(), goal, run)
    if not proves_radius(dynamics, advantages, slack, choices, radius):
        radius[1:] = np.inf
    return radius, residual
