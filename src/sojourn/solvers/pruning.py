"""Backups that skip the choices which cannot be best (Hastings's temporary action elimination)."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import Floats, Indices
from sojourn.solvers.bellman import Backup, Equations


class Pruner:
    """Call it for a backup of `values` as they then stand."""

    def __init__(self, equations: Equations, values: Floats, choices: Indices) -> None:
        self._equations, self._values, self._choices = equations, values, choices
        self._improved = np.empty_like(values)

    def __call__(self) -> Backup:
        return self._equations.back_up(self._values, self._improved, self._choices)
