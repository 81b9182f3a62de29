"""Arithmetic on short vectors, as loops that give the same bits whether or not they are compiled."""

from sojourn._arrays import Floats
from sojourn._jit import helper


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@helper
def add_scaled(target: Floats, amount: float, source: Floats) -> None:
    for index in range(len(source)):
        target[index] += amount * source[index]
