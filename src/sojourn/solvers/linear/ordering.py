"""An order of the states in which most probability flows from later to earlier."""

from typing import NamedTuple

import numpy as np

from sojourn._arrays import Floats, Indices, Integers
from sojourn._jit import kernel
from sojourn.solvers.linear.matrix import Matrix

_LEVELS = 16
_HUB = 8.0  # A state that takes in this much more probability than it sends out closes many cycles.


class _Inflows(NamedTuple):
    first: Indices
    rows: Indices
    shares: Floats
    total: Floats


def flow_order(matrix: Matrix) -> Indices:
    """Next comes the state with the least probability of moving to one not yet placed, but hubs go first.

    This is exact on an acyclic graph, and otherwise a greedy attempt at a light feedback arc set.
    """
    size, entries = matrix.size, len(matrix.weights)
    inflows = _Inflows(np.zeros(size + 2, np.uint32), np.empty(entries, np.uint32), np.empty(entries), np.zeros(size))
    _transpose(matrix, inflows)
    hubs = np.flatnonzero(inflows.total > _HUB).astype(np.uint32)
    hubs = hubs[np.argsort(-inflows.total[hubs], kind="stable")]
    order, level = np.empty(size, np.uint32), np.full(size, _LEVELS, np.uint8)
    waiting = 1 - matrix.leak / matrix.diagonal
    queues = np.empty((_LEVELS, size), np.uint32)  # Memory that is never touched costs nothing.
    _place(matrix, inflows, hubs, waiting, level, queues, np.zeros((2, _LEVELS), np.int64), order)
    return order


@kernel
def _transpose(matrix: Matrix, inflows: _Inflows) -> None:
    first = inflows.first
    for row in range(len(matrix.diagonal)):
        for at in range(matrix.first[row], matrix.last[row]):
            first[matrix.columns[at] + 2] += 1
    for row in range(2, len(first)):
        first[row] += first[row - 1]
    for row in range(len(matrix.diagonal)):
        for at in range(matrix.first[row], matrix.last[row]):
            column, share = matrix.columns[at], matrix.weights[at] / matrix.diagonal[row]
            inflows.rows[first[column + 1]], inflows.shares[first[column + 1]] = row, share
            inflows.total[column] += share
            first[column + 1] += 1


@kernel
def _place(
    matrix: Matrix,
    inflows: _Inflows,
    hubs: Indices,
    waiting: Floats,
    level: Integers,
    queues: Indices,
    ends: Integers,
    order: Indices,
) -> None:
    """`waiting` is each state's probability of moving to an unplaced one. It is queued at that level, rounded up."""
    heads, tails = ends[0], ends[1]
    placed_mark = _LEVELS + 1
    for row in range(len(order)):
        if waiting[row] < 1 - 1 / _LEVELS:
            own = level[row] = min(int(waiting[row] * _LEVELS + 1 - 1e-9), _LEVELS - 1)
            queues[own, tails[own]] = row
            tails[own] += 1
    placed = next_hub = next_row = lowest = 0
    while placed < len(order):
        while lowest < _LEVELS and heads[lowest] == tails[lowest]:
            lowest += 1
        if lowest > 0 and next_hub < len(hubs):
            state = int(hubs[next_hub])
            next_hub += 1
        elif lowest < _LEVELS:
            state = int(queues[lowest, heads[lowest]])
            heads[lowest] += 1
        else:
            state = next_row
            next_row += 1
        if level[state] == placed_mark:
            continue
        level[state], order[placed] = placed_mark, state
        placed += 1
        for at in range(inflows.first[state], inflows.first[state + 1]):
            row = int(inflows.rows[at])
            if level[row] != placed_mark:
                waiting[row] -= inflows.shares[at]
                own = min(int(waiting[row] * _LEVELS + 1 - 1e-9), _LEVELS - 1)
                if own < level[row]:
                    level[row], queues[own, tails[own]] = own, row
                    tails[own] += 1
                    lowest = min(lowest, own)
