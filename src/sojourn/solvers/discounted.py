"""The discounted criterion."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Indices
from sojourn.solvers.adaptive import FarToTravel, adaptive
from sojourn.solvers.arrival import arrive, first_guess
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.certificates import Bracket, discounted_bracket
from sojourn.solvers.driver import Run
from sojourn.solvers.goals import TINY, Goal, ResidualGoal, SpanGoal
from sojourn.solvers.graph import Graph
from sojourn.solvers.linear.matrix import is_small
from sojourn.solvers.pruning import back_up_once
from sojourn.solvers.reduction import Task, lift, reduce
from sojourn.solvers.textbook import METHODS
from sojourn.solvers.topological import settle

_MARGIN = 0.9  # Leaves some of the tolerance for the certificate's allowance for rounding.


def solve_discounted(equations: Equations, magnitudes: Floats, method: str, start: Floats | None, run: Run) -> Bracket:
    values = np.zeros(equations.size) if start is None else start
    choices, tolerance = equations.first_choices(), _MARGIN * run.tolerance
    if method != "auto":
        backup = run.drive(equations, METHODS[method](equations, values, choices), SpanGoal(tolerance))
        return certify(equations, magnitudes, backup.values, choices)
    backup = iterate(equations, values, choices, SpanGoal(0 if is_small(equations.size) else tolerance), run)
    bracket = certify(equations, magnitudes, backup.values, choices)
    width = bracket.upper[0] - bracket.values[0]
    if width <= run.tolerance * np.abs(bracket.values).max() or run.exhausted:
        return bracket
    # One allowance for rounding in all states was too coarse. The undiscounted certificate counts it visit by visit.
    finer, _ = arrive(_as_task(equations, magnitudes, bracket.values), choices.copy(), run.tolerance, False, run)
    return finer if (finer.upper - finer.values).max() < width else bracket


def iterate(equations: Equations, values: Floats, choices: Indices, goal: Goal, run: Run) -> Backup:
    """The default method, with a fresh start if value has far to travel."""
    try:
        return run.drive(equations, adaptive(equations, values, choices, goal, wary=True), goal)
    except FarToTravel:
        pass
    # Number the states outwards from the best, so that each sweep carries value all the way.
    task = _as_task(equations, equations.rewards, values)
    reduced = reduce(task)
    guess, reduced_choices = first_guess(reduced)
    relative = run.tolerance * (1 - task.discount) * _MARGIN / 2 if equations.discount < 1 else 1e-7
    settle(
        reduced, reduced.rewards, guess, reduced_choices, ResidualGoal(relative, np.full(len(guess), TINY), False), run
    )
    lift(task, reduced, reduced_choices, choices)
    values[:] = guess[reduced.of_state]
    return run.drive(equations, adaptive(equations, values, choices, goal), goal)


def certify(equations: Equations, magnitudes: Floats, values: Floats, choices: Indices) -> Bracket:
    """Bounds from any `values`, by one backup of its own. `choices` becomes the greedy policy."""
    least, most = float(values.min()), float(values.max())
    values, half_span = values - (least + most) / 2, (most - least) / 2 + 2 * ROUNDOFF * max(most, -least)
    backup = back_up_once(equations, values, choices, half_span)
    low, high, least, most, _ = backup.extremes
    size = max(most, -least) + 2 * half_span + cancellation(equations.rewards, magnitudes)
    return discounted_bracket(backup.improved, low, high, equations.rounding * size, equations.discount, choices)


def cancellation(rewards: Floats, magnitudes: Floats) -> float:
    """How much larger than itself the parts are that an expected reward was summed from."""
    return 0.0 if np.may_share_memory(rewards, magnitudes) else float((np.abs(magnitudes) - np.abs(rewards)).max())


def _as_task(equations: Equations, magnitudes: Floats, values: Floats) -> Task:
    size, discount = equations.size, equations.discount if equations.discount < 1 else 1 - 1e-4
    everywhere, every_choice = np.ones(size, bool), np.ones(equations.n_choices, bool)
    graph, best = Graph(equations.dynamics), values >= values.max()
    return Task(
        graph,
        everywhere,
        every_choice,
        equations.rewards,
        magnitudes,
        np.zeros(size),
        cyclic=True,
        discount=discount,
        sources=best,
    )
