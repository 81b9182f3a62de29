"""The default method: policy iteration that spends on each policy only what it is seen to need."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.driver import Steps
from sojourn.solvers.goals import Goal
from sojourn.solvers.linear.ladder import Ladder
from sojourn.solvers.linear.matrix import Matrix, PolicyMatrix, is_small
from sojourn.solvers.pruning import Pruner

_LEAST_DAMPING = 1e-15
_SWEEPS_WATCHED = 6
_SLOW_RATE = 0.85


class FarToTravel(Exception):
    """Value must travel a long way in one direction, which sweeps in that order do better than linear algebra."""


def adaptive(
    equations: Equations,
    values: Floats,
    choices: Indices,
    goal: Goal,
    *,
    in_order: bool = False,
    ends: bool = False,
    wary: bool = False,
) -> Steps:
    """Each step solves (damping + I - discount P) x = Tv - v roughly for the greedy policy, and adds x to v.

    Without a discount, the damping keeps that solvable for a policy that never ends or has several recurrent
    classes. `in_order` says that value flows from earlier states to later ones, so that Gauss-Seidel sweeps pay.
    `ends` says that every policy ends. A `wary` run may raise `FarToTravel`.
    """
    small, rows = is_small(equations.size), PolicyMatrix(equations)
    back_up = Pruner(equations, choices)
    sweeps_suffice, ladder = goal.ignores_shift and not small, None
    damping = 0.0 if equations.discount < 1 else _LEAST_DAMPING if ends else 1e-8 if small else 1e-4
    left_by_damping, earlier_error = 0.0, math.inf
    improved = np.empty_like(values)
    recent: list[tuple[int, float]] = []

    def when_slow() -> None:
        if wary and _is_driven(equations, choices):
            raise FarToTravel

    while True:
        backup = back_up(values, improved)
        verdict = yield backup
        factor = _accuracy(equations, backup, verdict.distance)
        residual = goal.residual(equations, backup, verdict.error)
        if sweeps_suffice:
            rows.update(choices)
            sweeps_suffice = _follow(equations, rows.matrix, backup, residual, factor)
            goal.centre(values)
            continue
        if left_by_damping > verdict.error / 4 > earlier_error / 100:
            damping = max(damping / 30, _LEAST_DAMPING)
        earlier_error = verdict.error
        if small:
            rows.update(choices, damping)
            correction = rows.matrix.solve_densely(residual)
        else:
            recent.append((backup.extremes.switches, verdict.error))
            if wary and _is_creeping(recent):
                raise FarToTravel
            ladder = ladder or Ladder(equations, rows, in_order)
            correction = ladder.solve(choices, damping, residual, factor, when_slow)
        goal.centre(correction)
        if damping:
            left_by_damping = damping * float(np.abs(correction).max())
        values[equations.states] += correction
        if in_order and not small:
            equations.gauss_seidel(values, choices)


def _accuracy(equations: Equations, backup: Backup, distance: float) -> float:
    """By what factor to shrink a policy's residual: the more settled the policy, the further."""
    if equations.n_choices == equations.size:
        return max(0.2 / distance, 1e-10)
    unsettled = backup.extremes.switches / equations.size
    return max(0.2 / distance, min(0.05, max(math.sqrt(unsettled), 1e-3)) if unsettled else 0.01)


def _follow(equations: Equations, matrix: Matrix, backup: Backup, term: Floats, factor: float) -> bool:
    """Add to the values d + (discount P) d + (discount P)² d + ..., and say whether that converged quickly."""
    values, extremes, spare = backup.values, backup.extremes, backup.improved
    values += term
    spans = [extremes.most_residual - extremes.least_residual]
    trial = min(max(2 * equations.n_choices // equations.size, 10), 40)  # Costs about as much as two backups.
    while spans[-1] > factor * spans[0]:
        spans.append(matrix.follow(term, spare, values))
        term, spare = spare, term
        if len(spans) > trial and spans[-1] > _SLOW_RATE**_SWEEPS_WATCHED * spans[-1 - _SWEEPS_WATCHED]:
            return False
    return True


def _is_creeping(steps: list[tuple[int, float]]) -> bool:
    """Whether the last steps each switched as many states, and left as large an error, as those before."""
    if len(steps) < 8:
        return False
    before, since = np.max(steps[-8:-4], axis=0), np.max(steps[-4:], axis=0)
    return bool(np.all(since > 0.7 * before))


def _is_driven(equations: Equations, choices: Indices) -> bool:
    """Whether most moves go one way, as in a maze, rather than spreading out, as in a queue."""
    dynamics, shares = equations.dynamics, []
    for state in range(equations.start, equations.stop, equations.size // 64 + 1):
        row = dynamics.transitions_of(choices[state])
        moves = dynamics.probabilities[row][dynamics.successors[row] != state]
        shares.append(moves.max() / moves.sum() if len(moves) else 1)
    return bool(np.mean(shares) > 0.7)
