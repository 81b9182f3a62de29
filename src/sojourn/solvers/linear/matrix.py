"""The matrix I - discount P of one policy."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sojourn._arrays import Floats, Indices, spans
from sojourn._jit import kernel
from sojourn._parallel import blocks, run_all
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.bellman import Equations
from sojourn.solvers.rows import ONE, weighted_sum

if TYPE_CHECKING:
    from scipy.sparse import csc_array

DENSE_LIMIT = 200
"""Up to this many states, a dense factorization beats any iteration."""


def is_small(size: int) -> bool:
    return size <= DENSE_LIMIT


class Matrix(NamedTuple):
    """(A x)[i] = diagonal[i] x[i] - Σ weights[k] x[columns[k]], over k from `first[i]` to `last[i]`.

    A row lists the columns before its own, then from `middle[i]` those after it. The diagonal is the row's
    weights plus its `leak`, added up rather than subtracted from 1, so that rare exits keep their precision.
    """

    first: Indices
    middle: Indices
    last: Indices
    columns: Indices
    weights: Floats
    diagonal: Floats
    leak: Floats

    @classmethod
    def empty(cls, size: int, entries: int) -> Matrix:
        first, middle, last = np.empty((3, size), np.uint32)
        return cls(first, middle, last, np.empty(entries, np.uint32), np.empty(entries), *np.empty((2, size)))

    @property
    def size(self) -> int:
        return len(self.diagonal)

    def blocks(self) -> list[tuple[int, int]]:
        return blocks(0, self.size, len(self.weights) + 2 * self.size)

    def multiply(self, vector: Floats, product: Floats) -> None:
        run_all(lambda block: _multiply(self, vector, product, *block), self.blocks())

    def to_dense(self) -> Floats:
        dense = np.zeros((self.size, self.size))
        _scatter(self, dense)
        return dense

    def solve_densely(self, right_side: Floats) -> Floats:
        try:
            return np.asarray(np.linalg.solve(self.to_dense(), right_side), float)
        except np.linalg.LinAlgError:  # Singular in floating point, so take a plain sweep's step.
            return right_side

    def to_sparse(self) -> csc_array:
        from scipy import sparse

        lengths = self.last.astype(np.int64) - self.first
        rows, at = np.repeat(np.arange(self.size), lengths), spans(self.first, lengths)
        others = sparse.csc_array((self.weights[at], (rows, self.columns[at])), shape=(self.size, self.size))
        return (sparse.diags_array(self.diagonal) - others).tocsc()


def policy_matrix(equations: Equations, choices: Indices, damping: float = 0.0, order: Indices | None = None) -> Matrix:
    """I - discount P on the unsettled states, with `damping` added to the diagonal, perhaps in another `order`."""
    dynamics, own = equations.dynamics, choices[equations.states]
    positions = np.empty(0 if order is None else len(own), np.uint32)
    if order is not None:
        own, positions[order] = own[order], np.arange(len(own))
    bounds = np.empty(len(own) + 1, np.uint32)
    matrix = Matrix.empty(len(own), row_offsets(dynamics, own, bounds))
    shared = (dynamics, own, positions, equations.start, equations.discount, damping, bounds, matrix)
    run_all(lambda block: _extract(*shared, *block), matrix.blocks())
    return matrix


@kernel
def row_offsets(dynamics: Dynamics, choices: Indices, bounds: Indices) -> int:
    """Where each of `choices` starts if their rows are laid end to end. Return their total length."""
    total = bounds[0] = 0
    for row, choice in enumerate(choices):
        total += int(dynamics.first_transition[choice + 1] - dynamics.first_transition[choice])
        bounds[row + 1] = total
    return total


@kernel
def _extract(
    dynamics: Dynamics,
    choices: Indices,
    positions: Indices,
    settled: int,
    discount: float,
    damping: float,
    bounds: Indices,
    matrix: Matrix,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        choice = np.uint64(choices[row])
        before, after = np.uint64(bounds[row]), np.uint64(bounds[row + 1])
        leak, moving = (1 - discount) + damping, 0.0
        for at in range(
            np.uint64(dynamics.first_transition[choice]), np.uint64(dynamics.first_transition[choice + ONE])
        ):
            column, weight = int(dynamics.successors[at]) - settled, discount * dynamics.probabilities[at]
            if len(positions) and column >= 0:
                column = int(positions[column])
            if column < 0:
                leak += weight
            elif column < row:
                matrix.columns[before], matrix.weights[before] = column, weight
                before += ONE
                moving += weight
            elif column > row:
                after -= ONE
                matrix.columns[after], matrix.weights[after] = column, weight
                moving += weight
        matrix.first[row], matrix.middle[row] = bounds[row], before
        end = np.uint64(bounds[row + 1])
        while before < after < end:  # Close the gap that loops and exits left.
            end -= ONE
            matrix.columns[before], matrix.weights[before] = matrix.columns[end], matrix.weights[end]
            before += ONE
        matrix.last[row] = end if before == after else before
        matrix.leak[row], matrix.diagonal[row] = leak, leak + moving


@kernel
def _multiply(matrix: Matrix, vector: Floats, product: Floats, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        others = weighted_sum(matrix.weights, matrix.columns, matrix.first[row], matrix.last[row], vector)
        product[row] = matrix.diagonal[row] * vector[row] - others


@kernel
def _scatter(matrix: Matrix, dense: Floats) -> None:
    for row in range(len(dense)):
        dense[row, row] = matrix.diagonal[row]
        for at in range(matrix.first[row], matrix.last[row]):
            dense[row, matrix.columns[at]] -= matrix.weights[at]
