"""The innermost loop of every solver."""

from typing import Any, TypeAlias

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Indices
from sojourn._jit import helper

Index: TypeAlias = Any
"""An integer that may be signed or unsigned, and Python's or NumPy's."""

# Adding a plain integer would make an index signed again.
ONE, TWO = np.uint64(1), np.uint64(2)


@helper
def weighted_sum(weights: Floats, columns: Indices, start: Index, stop: Index, values: Floats) -> float:
    """Σ weights[k] values[columns[k]] over a sparse row. Two running sums halve the wait for each addition."""
    even = odd = 0.0
    at, end = np.uint64(start), np.uint64(stop)
    while at + ONE < end:
        even += weights[at] * values[columns[at]]
        odd += weights[at + ONE] * values[columns[at + ONE]]
        at += TWO
    if at < end:
        even += weights[at] * values[columns[at]]
    return even + odd


@helper
def rounding(length: Index) -> Any:
    """A bound on the relative error of an expectation over `length` transitions. docs/bounds.md derives it."""
    return (8.0 * length + 16.0) * ROUNDOFF
