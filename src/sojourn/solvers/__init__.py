"""From a model and a criterion to a `Solution`."""

from sojourn.solvers.api import evaluate, solve
from sojourn.solvers.solution import Solution

__all__ = ["Solution", "evaluate", "solve"]
