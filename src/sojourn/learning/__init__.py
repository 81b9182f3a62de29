"""Learning without a model, and the schedules, step sizes and rules for exploring that bandits share."""

import importlib
from typing import TYPE_CHECKING, Any

from sojourn.learning.schedules import Exponential, Harmonic, Linear, SampleAverage, Schedule

if TYPE_CHECKING:
    from sojourn.learning import agents
    from sojourn.learning.api import learn
    from sojourn.learning.inverse import Imitation, apprenticeship, max_causal_entropy
    from sojourn.learning.results import Run
    from sojourn.learning.training import Diverged

__all__ = [
    "Diverged",
    "Exponential",
    "Harmonic",
    "Imitation",
    "Linear",
    "Run",
    "SampleAverage",
    "Schedule",
    "agents",
    "apprenticeship",
    "learn",
    "max_causal_entropy",
]

# Each name's module, which is imported at first use.
_HOMES = {
    "agents": "agents",
    "learn": "api",
    "Run": "results",
    "Diverged": "training",
    **dict.fromkeys(("Imitation", "apprenticeship", "max_causal_entropy"), "inverse"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES[name]}")
    return module if name == "agents" else getattr(module, name)
