"""The generalized conjugate residual method (Eisenstat, Elman and Schultz, 1983).

Its residual never grows, it cannot break down on a cycle as BiCGStab does, and it lets the preconditioner vary.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sojourn._arrays import Floats
from sojourn._jit import kernel
from sojourn.solvers.linear.matrix import Matrix

Preconditioner: TypeAlias = Callable[[Floats, Floats], object]
"""Writes into its second argument a rough solution for the right-hand side in its first."""


class Krylov:
    """Work space for up to `memory` steps between restarts."""

    def __init__(self, size: int, memory: int) -> None:
        self._directions, self._images = np.empty((2, memory, size))
        self._overlaps = np.zeros((memory, memory))
        self._lengths = np.zeros(memory)
        self.steps = 0

    def reduce(
        self,
        matrix: Matrix,
        precondition: Preconditioner,
        solution: Floats,
        residual: Floats,
        factor: float,
        steps: int = 99,
    ) -> float:
        """Update `solution` and its `residual` until that has shrunk by `factor` or the `steps` or memory run out.

        Return the factor reached.
        """
        first = norm = _dot(residual, residual)
        used = 0
        while norm > factor * factor * first and used < min(steps, len(self._lengths)):
            precondition(residual, self._directions[used])
            matrix.multiply(self._directions[used], self._images[used])
            reached = _project(self._images, self._overlaps, self._lengths, used, residual)
            if not reached < math.inf:
                break
            norm, used = reached, used + 1
        _combine(self._directions, self._overlaps, self._lengths, used, solution)
        self.steps += used
        return math.sqrt(norm / first) if first else 0.0


@kernel(reorder=True)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@kernel(reorder=True)
def _project(images: Floats, overlaps: Floats, lengths: Floats, new: int, residual: Floats) -> float:
    """Make image `new` orthogonal to the earlier ones and take its share out of the residual.

    Return the residual's squared norm, or infinity if the image is of no use. The diagonal of `overlaps` keeps
    the images' squared norms.
    """
    image = images[new]
    for old in range(new):
        other, overlap = images[old], 0.0
        for at in range(len(image)):
            overlap += image[at] * other[at]
        overlap = overlaps[old, new] = overlap / overlaps[old, old]
        for at in range(len(image)):
            image[at] -= overlap * other[at]
    square = share = 0.0
    for at in range(len(image)):
        square += image[at] * image[at]
        share += image[at] * residual[at]
    if not 0 < square < math.inf:
        return math.inf
    overlaps[new, new] = square
    length = lengths[new] = share / square
    norm = 0.0
    for at in range(len(image)):
        residual[at] -= length * image[at]
        norm += residual[at] * residual[at]
    return norm


@kernel(reorder=True)
def _combine(directions: Floats, overlaps: Floats, lengths: Floats, used: int, solution: Floats) -> None:
    """Add the steps to the solution. Undoing the orthogonalization here spares applying it to each direction."""
    for step in range(used - 1, -1, -1):
        direction, length = directions[step], lengths[step]
        for earlier in range(step):
            lengths[earlier] -= overlaps[earlier, step] * length
        for at in range(len(solution)):
            solution[at] += length * direction[at]
