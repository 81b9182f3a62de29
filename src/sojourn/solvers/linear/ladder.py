"""Solving a policy's equations with the cheapest preconditioner that is seen to work."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Equations
from sojourn.solvers.linear.incomplete import IncompleteLU
from sojourn.solvers.linear.krylov import Krylov, Preconditioner
from sojourn.solvers.linear.matrix import Matrix, policy_matrix
from sojourn.solvers.linear.multigrid import multigrid
from sojourn.solvers.linear.ordering import flow_order

_MEMORY = 10
_MOST_RESTARTS = 20


def _nearly_complete_lu(matrix: Matrix) -> Preconditioner:
    """Exact where the factors stay sparse, and bounded in memory where they do not."""
    from scipy.sparse.linalg import spilu

    try:
        factors = spilu(matrix.to_sparse(), drop_tol=1e-14, fill_factor=30, diag_pivot_thresh=0)
    except RuntimeError:  # Singular in floating point.
        return IncompleteLU(matrix)
    return lambda residual, correction: np.copyto(correction, factors.solve(residual))


class _Rung(NamedTuple):
    prepare: Callable[[Matrix], Preconditioner]
    reorder: bool
    slowest: float
    """Climb on if a full run of steps leaves more than this share of the residual."""


_RUNGS = (
    _Rung(IncompleteLU, False, 0.1),
    _Rung(IncompleteLU, True, 0.1),
    _Rung(multigrid, False, 0.5),
    _Rung(_nearly_complete_lu, False, 0.9),
)


class Ladder:
    """Remembers its rung from one policy to the next."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations
        self._krylov = Krylov(equations.size, _MEMORY)
        self._rung = 0
        self._order: Indices | None = None
        self._prepared: tuple[Matrix, Preconditioner] | None = None
        self._choices, self._damping = np.zeros(0, np.uint32), 0.0

    def solve(self, choices: Indices, damping: float, right_side: Floats, factor: float) -> Floats:
        """An x with (damping + I - discount P) x = `right_side`, but for `factor` of it."""
        own = choices[self._equations.states]
        if damping != self._damping or not np.array_equal(own, self._choices):
            self._prepared, self._choices, self._damping = None, own.copy(), damping
        size = float(np.abs(right_side).max())
        if not 0 < size < math.inf:
            return np.zeros(len(own))
        residual, solution = right_side / size, np.zeros(len(own))  # Squares of tiny numbers would underflow.
        fresh_order = False
        for _ in range(_MOST_RESTARTS):
            rung = _RUNGS[self._rung]
            if self._prepared is None:
                if rung.reorder and self._order is None:
                    self._order, fresh_order = flow_order(policy_matrix(self._equations, choices, damping)), True
                matrix = policy_matrix(self._equations, choices, damping, self._order)
                self._prepared = matrix, rung.prepare(matrix)
            if self._order is None:
                reached = self._krylov.reduce(*self._prepared, solution, residual, factor)
            else:
                step, rest = np.zeros(len(own)), residual[self._order]
                reached = self._krylov.reduce(*self._prepared, step, rest, factor)
                residual[self._order] = rest
                solution[self._order] += step
            if reached <= factor:
                break
            factor /= reached
            if reached > rung.slowest:
                if rung is _RUNGS[-1]:
                    break
                self._rung += not rung.reorder or fresh_order
                self._prepared = self._order = None
        solution *= size
        return solution
