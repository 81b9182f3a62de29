"""What an experiment returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Check(NamedTuple):
    """A measured value beside its reference."""

    subject: str
    quantity: str
    measured: float
    reference: float
    tolerance: float
    decimals: int  # How many the reference has.

    @property
    def agrees(self) -> bool:
        return abs(self.measured - self.reference) <= self.tolerance


class Reproduction(NamedTuple):
    method: str  # How the values were measured, and where the references come from.
    checks: list[Check]
    draw: Callable[[], Figure]
