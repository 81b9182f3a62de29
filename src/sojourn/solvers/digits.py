"""Showing a value to no more digits than its bounds support."""

import math

import numpy as np

from sojourn._arrays import Floats


def supported(value: float, lower: float, upper: float, most: int = 15) -> str:
    """`value` with at most `most` significant digits, and within one unit in its last digit of the truth."""
    if not math.isfinite(value):
        return str(value)
    error = max(upper - value, value - lower)
    if not error < math.inf:
        return "?"
    leading = math.floor(math.log10(abs(value))) if value else -400
    last = max(math.ceil(math.log10(2 * error)) if error else -400, leading - most + 1)
    rounded = round(value, -last)
    if rounded == 0:
        return "0" if last <= 0 else f"0e+{last:02}"
    digits = math.floor(math.log10(abs(rounded))) - last + 1
    return f"{rounded:.{max(digits, 1)}g}"


def round_to_errors(values: Floats, errors: Floats) -> Floats:
    """Each value rounded to the last decimal place that its error leaves sure to within one unit."""
    with np.errstate(all="ignore"):
        places = -np.ceil(np.log10(2 * errors))
        unit = 10 ** np.abs(places)  # Dividing by a power of ten is exact where multiplying by its inverse is not.
        rounded = np.where(places < 0, np.round(values / unit) * unit, np.round(values * unit) / unit)
    return np.where(np.isfinite(rounded), rounded, values) + 0.0
