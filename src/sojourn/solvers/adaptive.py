"""The default method: policy iteration that spends on each policy only what it is seen to need."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.corrector import Corrector
from sojourn.solvers.driver import Steps
from sojourn.solvers.goals import Goal, Verdict
from sojourn.solvers.linear.matrix import PolicyMatrix, is_small
from sojourn.solvers.linear.series import add_series
from sojourn.solvers.pruning import Pruner
from sojourn.solvers.sharing import SharedRows

_SWEEPS_WATCHED = 6
_SLOW_RATE = 0.85


def adaptive(
    equations: Equations,
    values: Floats,
    choices: Indices,
    goal: Goal,
    *,
    in_order: bool = False,
    ends: bool = False,
    wary: bool = False,
    stubborn: set[int] | None = None,
) -> Steps:
    """Each step solves (I - discount P) x = Tv - v roughly for the greedy policy, and adds x to v.

    `in_order` says that value flows from earlier states to later ones, and `ends` that every policy ends.
    A `wary` run may raise `FarToTravel`.
    """
    back_up = SharedRows.find(equations, choices) or Pruner(equations, choices)
    improved, rows = np.empty_like(values), PolicyMatrix(equations)
    sweeps_suffice = goal.ignores_shift and not is_small(equations.size)
    corrector = None
    while True:
        backup = back_up(values, improved)
        verdict = yield backup
        factor = _accuracy(equations, backup, verdict)
        if sweeps_suffice:
            residual = goal.residual(equations, backup, verdict.error)
            sweeps_suffice = _follow(equations, rows, backup, residual, factor)
            goal.centre(values)
        else:
            corrector = corrector or Corrector(
                equations, rows, goal, in_order, ends, wary, set() if stubborn is None else stubborn
            )
            corrector.correct(backup, verdict.error, factor)


def _accuracy(equations: Equations, backup: Backup, verdict: Verdict) -> float:
    """By what factor to shrink a policy's residual: the more settled the policy, the further."""
    if equations.n_choices == equations.size:
        return max(0.2 / verdict.distance, 1e-10)
    unsettled = backup.extremes.switches / equations.size
    return max(0.2 / verdict.distance, min(0.2, max(math.sqrt(unsettled) / 2, 1e-3)) if unsettled else 0.01)


def _follow(equations: Equations, rows: PolicyMatrix, backup: Backup, residual: Floats, factor: float) -> bool:
    """Improve the values by plain sweeps, and say whether those converged quickly."""
    series = add_series(equations, rows, backup.choices, residual, backup.improved, backup.values)
    spans = [backup.extremes.most_residual - backup.extremes.least_residual]
    trial = min(max(2 * equations.n_choices // equations.size, 8), 16)  # Costs about as much as two backups.
    while spans[-1] > factor * spans[0]:
        spans.append(next(series))
        if len(spans) > trial and spans[-1] > _SLOW_RATE**_SWEEPS_WATCHED * spans[-1 - _SWEEPS_WATCHED]:
            return False
    return True
