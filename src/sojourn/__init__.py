"""Markov reward processes, decision processes and bandits, solved with proven error bounds."""

import importlib
from types import ModuleType

from sojourn.errors import ModelError, NotConverged

__all__ = ["ModelError", "NotConverged"]


def __getattr__(name: str) -> ModuleType:
    if name in ("analysis", "bandits", "plots", "problems"):
        return importlib.import_module(f"sojourn.{name}")
    raise AttributeError(f"module 'sojourn' has no attribute {name!r}")
