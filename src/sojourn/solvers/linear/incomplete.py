"""Incomplete LU factorization that changes only the diagonal. It is exact on chains and on graphs in flow order."""

import numpy as np

from sojourn._arrays import Floats
from sojourn._jit import kernel
from sojourn.solvers.linear.matrix import Matrix
from sojourn.solvers.rows import ONE, weighted_sum

_LONGEST_SEARCH = 12  # In a longer row the one entry that leads back matters little, and is slow to find.


class IncompleteLU:
    """A ≈ (D - L) D⁻¹ (D - U), where L and U hold the weights below and above the diagonal."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._inverse_pivots = np.empty(matrix.size)
        _factorize(matrix, np.empty(matrix.size), self._inverse_pivots)

    def __call__(self, residual: Floats, correction: Floats) -> None:
        _substitute(self._matrix, self._inverse_pivots, residual, correction)


@kernel
def _factorize(matrix: Matrix, excess: Floats, inverse_pivots: Floats) -> None:
    """d(i) = a(i, i) - Σ w(i, j) w(j, i) / d(j) over j < i, arranged so that nothing is subtracted.

    `excess` is what a pivot has beyond the weights to its right.
    """
    for row in range(len(excess)):
        total = matrix.leak[row]
        for at in range(matrix.first[row], matrix.middle[row]):
            earlier, escaping = matrix.columns[at], 1.0
            if matrix.last[earlier] - matrix.middle[earlier] <= _LONGEST_SEARCH:
                escaping = excess[earlier]
                for back in range(matrix.middle[earlier], matrix.last[earlier]):
                    if matrix.columns[back] != row:
                        escaping += matrix.weights[back]
                escaping *= inverse_pivots[earlier]
            total += matrix.weights[at] * escaping
        excess[row] = total
        for at in range(matrix.middle[row], matrix.last[row]):
            total += matrix.weights[at]
        inverse_pivots[row] = 1 / total


@kernel
def _substitute(matrix: Matrix, inverse_pivots: Floats, residual: Floats, result: Floats) -> None:
    row = np.uint64(0)
    while row < np.uint64(len(result)):
        before = weighted_sum(matrix.weights, matrix.columns, matrix.first[row], matrix.middle[row], result)
        result[row] = (residual[row] + before) * inverse_pivots[row]
        row += ONE
    while row:
        row -= ONE
        after = weighted_sum(matrix.weights, matrix.columns, matrix.middle[row], matrix.last[row], result)
        result[row] += after * inverse_pivots[row]
