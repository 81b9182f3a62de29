"""The default method: policy iteration that spends on each policy only what it is seen to need."""

from __future__ import annotations

import math

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn._jit import kernel
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.bellman import Backup, Equations
from sojourn.solvers.driver import Steps
from sojourn.solvers.goals import Goal
from sojourn.solvers.linear.following import Follower
from sojourn.solvers.linear.ladder import Ladder
from sojourn.solvers.linear.matrix import is_small, policy_matrix
from sojourn.solvers.pruning import Pruner

_LEAST_DAMPING = 1e-15
_SWEEPS_WATCHED = 4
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
) -> Steps:
    """Each step solves (damping + I - discount P) x = Tv - v roughly for the greedy policy, and adds x to v.

    Without a discount, the damping keeps that solvable for a policy that never ends or has several recurrent
    classes. `in_order` says that value flows from earlier states to later ones, so that Gauss-Seidel sweeps pay.
    A `wary` run gives up if the policy is stranded in many small cycles, which it would leave only a few at a time.
    """
    states, small = equations.states, is_small(equations.size)
    back_up = Pruner(equations, values, choices)
    follower = Follower(equations) if goal.ignores_shift and not small else None
    ladder = None
    damping = 0.0 if equations.discount < 1 else _LEAST_DAMPING if ends else 1e-8 if small else 1e-4
    left_by_damping, earlier_error, slow_steps = 0.0, math.inf, 0
    while True:
        backup = back_up()
        verdict = yield backup
        factor = _accuracy(equations, backup, verdict.distance)
        residual = goal.residual(equations, backup)
        if follower is not None:
            if _follow(follower, backup, residual, factor):
                goal.centre(values)
                continue
            follower = None
            goal.centre(values)
            continue
        if left_by_damping > verdict.error / 4 > earlier_error / 100:
            damping = max(damping / 30, _LEAST_DAMPING)
        earlier_error = verdict.error
        if small:
            correction = policy_matrix(equations, choices, damping).solve_densely(residual)
        else:
            slow_steps += 1
            if wary and slow_steps <= 3 and _is_stranded(equations, choices):
                return
            ladder = ladder or Ladder(equations)
            correction = ladder.solve(choices, damping, residual, factor)
        goal.centre(correction)
        if damping:
            left_by_damping = damping * float(np.abs(correction).max())
        values[states] += correction
        if in_order and not small:
            for _ in range(3):
                equations.gauss_seidel(values, choices)


def _accuracy(equations: Equations, backup: Backup, distance: float) -> float:
    """By what factor to shrink a policy's residual: the more settled the policy, the further."""
    if equations.n_choices == equations.size:
        return max(0.2 / distance, 1e-10)
    unsettled = backup.extremes.switches / equations.size
    return max(0.2 / distance, min(0.05, max(math.sqrt(unsettled), 1e-3)) if unsettled else 0.01)


def _follow(follower: Follower, backup: Backup, residual: Floats, factor: float) -> bool:
    """Improve the values by plain sweeps, and say whether those converged quickly."""
    values, extremes = backup.values, backup.extremes
    follower.start(backup.choices, residual)
    values += residual
    spans = [extremes.most_residual - extremes.least_residual]
    while spans[-1] > factor * spans[0]:
        spans.append(follower.sweep(values))
        if len(spans) > _SWEEPS_WATCHED and spans[-1] > _SLOW_RATE**_SWEEPS_WATCHED * spans[-1 - _SWEEPS_WATCHED]:
            return False
    return True


def _is_stranded(equations: Equations, choices: Indices) -> bool:
    size = equations.size
    cycles = _count_cycles(equations.dynamics, choices, np.zeros(size, np.uint32))
    return equations.n_choices > size and cycles > max(math.sqrt(size) / 2, 4)


@kernel
def _count_cycles(dynamics: Dynamics, choices: Indices, walk_of: Indices) -> int:
    """How many cycles arise when each state moves to its likeliest successor."""
    cycles = 0
    for root in range(len(choices)):
        state = root
        while walk_of[state] == 0:
            walk_of[state] = root + 1
            likeliest = int(dynamics.first_transition[choices[state]])
            for at in range(likeliest + 1, int(dynamics.first_transition[choices[state] + 1])):
                if dynamics.probabilities[at] > dynamics.probabilities[likeliest]:
                    likeliest = at
            state = int(dynamics.successors[likeliest])
        cycles += int(walk_of[state] == root + 1)
    return cycles
