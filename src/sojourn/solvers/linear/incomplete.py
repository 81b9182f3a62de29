"""Incomplete LU factorization that changes only the diagonal. It is exact on chains and on graphs in flow order."""

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn._jit import kernel
from sojourn.solvers.linear.matrix import Matrix
from sojourn.solvers.rows import ONE, weighted_sum

_LONGEST_SEARCH = 12  # In a longer row the one entry that leads back matters little, and is slow to find.


class IncompleteLU:
    """A ≈ (D - L) D⁻¹ (D - U), where L and U hold the weights below and above the diagonal."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._inverse_pivots, self._steps = np.empty((2, matrix.size))
        _factorize(matrix, self._steps, np.empty(matrix.size, np.uint32), self._inverse_pivots)

    def __call__(self, right_side: Floats, solution: Floats) -> None:
        _substitute(self._matrix, self._inverse_pivots, right_side, None, solution)

    def improve(self, right_side: Floats, solution: Floats) -> None:
        """Add to `solution` what this preconditioner makes of its residual."""
        _substitute(self._matrix, self._inverse_pivots, right_side, solution, self._steps)


@kernel
def _factorize(matrix: Matrix, excess: Floats, furthest: Indices, inverse_pivots: Floats) -> None:
    """d(i) = a(i, i) - Σ w(i, j) w(j, i) / d(j) over j < i, arranged so that nothing is subtracted.

    `excess` is what a pivot has beyond the weights to its right, and `furthest` the last column worth looking for.
    """
    for row in range(np.uint64(len(excess))):
        total = matrix.leak[row]
        for at in range(np.uint64(matrix.first[row]), np.uint64(matrix.middle[row])):
            earlier, escaping = matrix.columns[at], 1.0
            if row <= furthest[earlier]:
                escaping = excess[earlier]
                for back in range(np.uint64(matrix.middle[earlier]), np.uint64(matrix.last[earlier])):
                    escaping += matrix.weights[back] if matrix.columns[back] != row else 0.0
                escaping *= inverse_pivots[earlier]
            total += matrix.weights[at] * escaping
        excess[row], reach = total, np.uint32(0)
        for at in range(np.uint64(matrix.middle[row]), np.uint64(matrix.last[row])):
            total, reach = total + matrix.weights[at], max(reach, matrix.columns[at])
        furthest[row] = reach if matrix.last[row] - matrix.middle[row] <= _LONGEST_SEARCH else 0
        inverse_pivots[row] = 1 / total


@kernel
def _substitute(
    matrix: Matrix, inverse_pivots: Floats, right_side: Floats, guess: Floats | None, steps: Floats
) -> None:
    """Each row waits for the one before, so the residual of a `guess` comes almost free on the way."""
    row = np.uint64(0)
    while row < np.uint64(len(steps)):
        residual = right_side[row]
        if guess is not None:
            others = weighted_sum(matrix.weights, matrix.columns, matrix.first[row], matrix.last[row], guess)
            residual += others - matrix.diagonal[row] * guess[row]
        before = weighted_sum(matrix.weights, matrix.columns, matrix.first[row], matrix.middle[row], steps)
        steps[row] = (residual + before) * inverse_pivots[row]
        row += ONE
    while row:
        row -= ONE
        after = weighted_sum(matrix.weights, matrix.columns, matrix.middle[row], matrix.last[row], steps)
        steps[row] += after * inverse_pivots[row]
        if guess is not None:
            guess[row] += steps[row]
