"""What every learner shares: schedules, step sizes and rules for exploring."""

from sojourn.learning.schedules import Exponential, Harmonic, Linear, SampleAverage, Schedule

__all__ = ["Exponential", "Harmonic", "Linear", "SampleAverage", "Schedule"]
