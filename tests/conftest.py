import math
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from sojourn._jit import kernels
from sojourn.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("solve", path).output`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(params=["interpreted", "compiled"])
def both_modes(request, monkeypatch):
    """Run a test twice: with every kernel interpreted, and with every kernel compiled."""
    limit = math.inf if request.param == "interpreted" else 0
    monkeypatch.setattr(kernels, "INTERPRETED_ELEMENTS", limit)
    monkeypatch.setattr(kernels, "INTERPRETED_SECONDS", limit)
    if request.param == "interpreted":
        for module in [module for name, module in sys.modules.items() if name.startswith("sojourn")]:
            for member in vars(module).values():
                if isinstance(member, kernels.Kernel):
                    monkeypatch.setattr(member, "_compiled", None)
