"""Holding a solution to the accuracy that was asked for."""

from __future__ import annotations

import numpy as np

from sojourn.criteria import Reach, Total
from sojourn.errors import NotConverged
from sojourn.solvers.driver import Run
from sojourn.solvers.goals import TINY
from sojourn.solvers.solution import Solution


def require_tolerance(solution: Solution, run: Run) -> None:
    question, criterion = solution.question, solution.criterion
    finite = slice(None) if solution.explanation is None else np.isfinite(solution.values)
    values = solution.values[finite]
    errors, sizes = np.maximum(solution.upper[finite] - values, values - solution.lower[finite]), np.abs(values)
    if isinstance(criterion, Reach) or (isinstance(criterion, Total) and 0 in question.reward_range):
        met = bool(np.all(errors <= run.tolerance * sizes + TINY))
    else:
        error, largest = errors.max(initial=0), sizes.max(initial=0)
        met = error <= run.tolerance * largest + TINY or (largest <= error <= _allowed_around_zero(solution, run))
    if not met:
        cause = "Floating point may not allow better for this model, so try a larger tol."
        if run.exhausted:
            cause = f"It stopped at the limit of {len(run.history):,} iterations."
        raise NotConverged(
            f"The values are proven only to within {errors.max():.2g}, which misses the relative tolerance of "
            f"{run.tolerance:g}. {cause}",
            solution,
        )


def _allowed_around_zero(solution: Solution, run: Run) -> float:
    """If every value may be zero, only the rewards give a scale: those earned, or the rounding of the others."""
    magnitudes = np.abs(solution.question.streams[0].magnitude)
    earned = magnitudes[solution.policy.at(0).choices].max() if solution.question.steps != 0 else 0
    return float(max(run.tolerance * earned, 1e-13 * magnitudes.max()))
