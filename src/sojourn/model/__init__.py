"""Immutable, validated models and policies."""

from sojourn.model.policy import Policy, TimedPolicy
from sojourn.model.process import MDP, MRP, Model

__all__ = ["MDP", "MRP", "Model", "Policy", "TimedPolicy"]
