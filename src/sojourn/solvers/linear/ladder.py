"""Solving a policy's equations with the cheapest preconditioner that is seen to work."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Equations
from sojourn.solvers.linear.elimination import Elimination
from sojourn.solvers.linear.incomplete import IncompleteLU
from sojourn.solvers.linear.krylov import Krylov, Preconditioner
from sojourn.solvers.linear.matrix import Matrix, PolicyMatrix
from sojourn.solvers.linear.multigrid import multigrid
from sojourn.solvers.linear.ordering import flow_order

_MEMORY = 10
_MOST_RUNS = 20


def _nearly_complete_lu(matrix: Matrix) -> Preconditioner:
    """Exact where the factors stay sparse, and bounded in memory where they do not."""
    from scipy.sparse.linalg import spilu

    try:
        factors = spilu(matrix.to_sparse(), drop_tol=1e-14, fill_factor=30, diag_pivot_thresh=0)
    except RuntimeError:  # Singular in floating point.
        return IncompleteLU(matrix)
    return lambda residual, correction: np.copyto(correction, factors.solve(residual))


_RUNGS = (IncompleteLU, multigrid, _nearly_complete_lu)
_GOOD_RUN = (0.1, 0.5, 0.9)  # The share of the residual that a run of steps on each rung may leave.


class Ladder:
    """Starts with incomplete LU, climbs when that is slow, and remembers its rung from one policy to the next."""

    def __init__(self, equations: Equations, rows: PolicyMatrix | None = None, in_order: bool = False) -> None:
        self._equations, self._rows = equations, rows or PolicyMatrix(equations)
        self._elimination: Elimination | None = Elimination(self._rows.matrix)
        self._krylov = Krylov(equations.size, _MEMORY)
        self._rung, self._may_reorder, self._tried = 0, not in_order, False
        self._order: Indices | None = None
        self._precondition: Preconditioner | None = None

    def solve(
        self,
        choices: Indices,
        damping: float,
        right_side: Floats,
        factor: float,
        when_slow: Callable[[], None] = lambda: None,
    ) -> Floats:
        """An x with (damping + I - discount P) x = `right_side`, but for `factor` of it.

        Before it climbs it calls `when_slow`, which may raise to end the attempt.
        """
        size = max(float(right_side.max()), -float(right_side.min()))
        if not 0 < size < math.inf:
            return np.zeros(len(right_side))
        if self._elimination is not None:
            self._rows.update(choices, damping)
            if (exact := self._elimination.solve(right_side)) is not None:
                return exact
            self._elimination = None
        residual, solution = right_side / size, np.zeros(len(right_side))  # Squares of tiny numbers would underflow.
        fresh_order, slow_runs = False, 0
        for _ in range(_MOST_RUNS):
            if self._rows.update(choices, damping) or self._precondition is None:
                self._precondition = _RUNGS[self._rung](self._rows.matrix)
            glance, self._tried = not self._tried and self._rung == 0, True
            reached = self._reduce(self._precondition, solution, residual, factor, 4 if glance else _MEMORY)
            if reached <= factor:
                break
            factor /= reached
            if reached <= (0.5 if glance else _GOOD_RUN[self._rung]):
                continue
            when_slow()
            slow_runs += 1
            if self._rung == 0 and self._may_reorder and not fresh_order and _is_scattered(self._rows.matrix):
                fresh_order = True
                self._reorder()
            elif self._rung == 0 or (self._rung == 1 and slow_runs > 5):
                self._rung, self._precondition = self._rung + 1, None
            elif self._rung == 2:
                break
        solution *= size
        return solution

    def _reduce(
        self, precondition: Preconditioner, solution: Floats, residual: Floats, factor: float, steps: int
    ) -> float:
        matrix, order = self._rows.matrix, self._order
        if order is None:
            return self._krylov.reduce(matrix, precondition, solution, residual, factor, steps)
        step, rest = np.zeros(len(order)), np.take(residual, order)
        reached = self._krylov.reduce(matrix, precondition, step, rest, factor, steps)
        residual[order] = rest
        solution[order] += step
        return reached

    def _reorder(self) -> None:
        order = flow_order(self._rows.matrix)
        self._order = order if self._order is None else self._order[order]
        self._rows = PolicyMatrix(self._equations, self._order)


def _is_scattered(matrix: Matrix) -> bool:
    """Whether successors lie far from their states, so that the order of the states says little about the flow."""
    rows = np.arange(0, matrix.size, matrix.size // 100 + 1)
    rows = rows[matrix.last[rows] > matrix.first[rows]]
    far = np.abs(matrix.columns[matrix.first[rows]] - rows) > matrix.size / 20
    return bool(4 * far.sum() > len(rows))
