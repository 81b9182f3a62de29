"""Markov reward processes, decision processes and bandits, solved with proven error bounds."""

import importlib
from typing import Any

from sojourn.criteria import Average, Discounted, FiniteHorizon, Reach, Total
from sojourn.errors import ModelError, NotConverged
from sojourn.model import MDP, MRP, Model, Policy, TimedPolicy

__all__ = [
    "MDP",
    "MRP",
    "Average",
    "Discounted",
    "FiniteHorizon",
    "Model",
    "ModelError",
    "NotConverged",
    "Policy",
    "Reach",
    "TimedPolicy",
    "Total",
]


def __getattr__(name: str) -> Any:
    if name in ("analysis", "bandits", "plots", "problems"):
        return importlib.import_module(f"sojourn.{name}")
    for package in ("formats", "solvers", "analysis"):
        if hasattr(module := importlib.import_module(f"sojourn.{package}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'sojourn' has no attribute {name!r}")
