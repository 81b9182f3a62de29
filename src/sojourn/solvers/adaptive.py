"""The default method: policy iteration that spends on each policy only what it is seen to need."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.damping import IF_EXACT, IF_INEXACT, LEAST, Damping
from sojourn.solvers.driver import Steps
from sojourn.solvers.goals import Goal, Verdict
from sojourn.solvers.linear.ladder import Ladder
from sojourn.solvers.linear.matrix import PolicyMatrix, is_small
from sojourn.solvers.linear.series import add_series
from sojourn.solvers.pruning import Pruner
from sojourn.solvers.sharing import SharedRows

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
        residual, factor = goal.residual(equations, backup, verdict.error), _accuracy(equations, backup, verdict)
        if sweeps_suffice:
            sweeps_suffice = _follow(equations, rows, backup, residual, factor)
            goal.centre(values)
        else:
            corrector = corrector or _Corrector(equations, rows, choices, goal, in_order, ends, wary)
            corrector.correct(backup, verdict.error, residual, factor)


class _Corrector:
    """The steps for a chain that mixes too slowly for plain sweeps, or is small enough to solve outright."""

    def __init__(
        self,
        equations: Equations,
        rows: PolicyMatrix,
        choices: Indices,
        goal: Goal,
        in_order: bool,
        ends: bool,
        wary: bool,
    ) -> None:
        self._equations, self._rows, self._goal, self._in_order, self._wary = equations, rows, goal, in_order, wary
        # If elimination fails on a large driven chain, what follows is hundreds of sweeps.
        effort = 4 if in_order and equations.size > 20_000 and _is_driven(equations, choices) else 1
        self._ladder = None if is_small(equations.size) else Ladder(equations, rows, in_order, effort)
        self._damping = Damping(0.0 if equations.discount < 1 else LEAST if ends else IF_EXACT, equations.size)
        self._has_choices = equations.n_choices > equations.size
        self._exact, self._sweeps = True, 0
        self._recent: list[tuple[int, float]] = []

    def correct(self, backup: Backup, error: float, residual: Floats, factor: float) -> None:
        equations = self._equations
        if self._damping.apply(residual, error, move=self._exact and self._sweeps > 0):
            self._recent.clear()
        self._recent.append((backup.extremes.switches, error))
        if self._wary and self._ladder and not self._in_order and _is_creeping(self._recent):
            raise FarToTravel
        change = self._solve(backup.choices, residual, factor)
        self._goal.centre(change)
        self._damping.record(change)
        backup.values[equations.states] += change
        if self._in_order and self._has_choices and self._ladder and self._exact:
            # A step of policy iteration moves an improvement on by one state, and a sweep can move it by many.
            equations.gauss_seidel(backup.values, backup.choices, backwards=self._sweeps % 2 == 1)
            self._sweeps += 1

    def _solve(self, choices: Indices, residual: Floats, factor: float) -> Floats:
        damping = self._damping
        if self._ladder is None:
            self._rows.update(choices, damping.strength)
            return self._rows.matrix.solve_densely(residual)
        if (change := self._ladder.solve_exactly(choices, damping.strength, residual)) is not None:
            return change
        if self._exact and self._has_choices and damping.strength:
            damping.strength = IF_INEXACT
        self._exact = False

        def when_slow() -> None:
            if self._wary and _is_driven(self._equations, choices):
                raise FarToTravel

        return self._ladder.solve(choices, damping.strength, residual, factor, when_slow)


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
