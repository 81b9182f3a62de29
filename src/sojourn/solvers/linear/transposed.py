"""Balance equations, which ask what flows into each state rather than where each state leads."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.bellman import Equations
from sojourn.solvers.linear.ladder import Ladder

_DAMPING = 1e-14  # Keeps the singular matrix's pivots above their rounding.


class Balance:
    """Finds the u with which flows[k] u(sources[k]) carry a given surplus out of each state.

    Read backwards, flows that nearly balance are a Markov chain. So the solver of a policy's equations applies, and
    the nearer they are to balance, the better its multigrid works. The edges may not be loops.
    """

    def __init__(self, size: int, sources: Indices, targets: Indices, flows: Floats) -> None:
        from scipy.sparse import csr_array

        # An edge to the settled state 0 makes up each row's diagonal. Its weight may be negative.
        leak = np.bincount(sources, flows, size) * (1 + _DAMPING) - np.bincount(targets, flows, size)
        rows = np.concatenate([targets, np.arange(size, dtype=np.uint32)]) + 1
        columns = np.concatenate([sources + 1, np.zeros(size, np.uint32)])
        places = rows.view(np.int32), columns.view(np.int32)
        matrix = csr_array((np.concatenate([flows, leak]), places), shape=(size + 1, size + 1))
        backwards = Dynamics.of(np.arange(size + 2), matrix.indptr, matrix.indices, matrix.data)
        self._ladder = Ladder(Equations(backwards, np.zeros(size + 1), 1.0, start=1))
        self._choices = np.arange(size + 1, dtype=np.uint32)

    def solve(self, surplus: Floats, factor: float) -> Floats:
        """A u that leaves about `factor` of the `surplus`, which must sum to zero."""
        return self._ladder.solve(self._choices, 0.0, surplus, factor)
