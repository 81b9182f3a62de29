"""The default method: policy iteration that spends on each policy only what it is seen to need."""

from __future__ import annotations

import math
from itertools import count

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.damping import IF_EXACT, IF_INEXACT, LEAST, Damping
from sojourn.solvers.driver import Steps
from sojourn.solvers.goals import Goal, Verdict
from sojourn.solvers.linear.ladder import Ladder
from sojourn.solvers.linear.matrix import Matrix, PolicyMatrix, is_small
from sojourn.solvers.pruning import Pruner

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
    back_up, improved = Pruner(equations, choices), np.empty_like(values)
    small, rows = is_small(equations.size), PolicyMatrix(equations)
    backup = back_up(values, improved)
    verdict = yield backup

    quick = goal.ignores_shift and not small
    while quick:
        rows.update(choices)
        residual, factor = goal.residual(equations, backup, verdict.error), _accuracy(equations, backup, verdict)
        quick = _follow(equations, rows.matrix, backup, residual, factor)
        goal.centre(values)
        backup = back_up(values, improved)
        verdict = yield backup

    has_choices, ladder = equations.n_choices > equations.size, None if small else Ladder(equations, rows, in_order)
    damping = Damping(LEAST if ends else IF_EXACT, equations.size) if equations.discount == 1 else None
    recent: list[tuple[int, float]] = []
    exact_so_far, swept = True, False

    def when_slow() -> None:
        if wary and _is_driven(equations, choices):
            raise FarToTravel

    for step in count():
        residual = goal.residual(equations, backup, verdict.error)
        if damping and damping.apply(residual, verdict.error, move=swept) and not swept:
            recent.clear()
        strength = damping.strength if damping else 0.0
        if ladder is None:
            rows.update(choices, strength)
            change: Floats | None = rows.matrix.solve_densely(residual)
        elif (change := ladder.solve_exactly(choices, strength, residual)) is None:
            if damping and has_choices and exact_so_far:
                strength = damping.strength = IF_INEXACT
            exact_so_far = False
            change = ladder.solve(choices, strength, residual, _accuracy(equations, backup, verdict), when_slow)
        goal.centre(change)
        values[equations.states] += change
        if swept := in_order and has_choices and not small and exact_so_far:
            equations.gauss_seidel(values, choices, backwards=step % 2 == 1)
        if damping:
            damping.record(change)
        backup = back_up(values, improved)
        verdict = yield backup
        recent.append((backup.extremes.switches, verdict.error))
        if wary and not (in_order or small) and _is_creeping(recent):
            raise FarToTravel


def _accuracy(equations: Equations, backup: Backup, verdict: Verdict) -> float:
    """By what factor to shrink a policy's residual: the more settled the policy, the further."""
    if equations.n_choices == equations.size:
        return max(0.2 / verdict.distance, 1e-10)
    unsettled = backup.extremes.switches / equations.size
    return max(0.2 / verdict.distance, min(0.05, max(math.sqrt(unsettled), 1e-3)) if unsettled else 0.01)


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
