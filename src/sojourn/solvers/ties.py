"""Which actions are as good as the best."""

from __future__ import annotations

import numpy as np

from sojourn._arrays import Floats
from sojourn.criteria import Average, Discounted
from sojourn.errors import ModelError
from sojourn.model import Policy
from sojourn.solvers.api import evaluate
from sojourn.solvers.linear.matrix import is_small
from sojourn.solvers.rows import rounding
from sojourn.solvers.solution import Solution


def tied_choices(solution: Solution, position: int) -> list[int]:
    question, later = solution.question, solution.following
    choices = list(solution.model.dynamics.choices_of(position))
    if len(choices) == 1 or question.ended[position]:
        return choices
    worst, best = (-later.upper, -later.lower) if question.minimize else (later.lower, later.upper)
    policy = solution.policy.at(solution.time)
    own = [int(policy.choices[position])] if solution.optimized and policy.weights is None else []
    average = isinstance(solution.criterion, Average)
    choices = _unbeaten(solution, choices, worst, best, counts_rewards=not average, keep=own)
    if average:
        blur = (1e-10 if is_small(len(worst)) else question.tolerance) * np.abs(solution.bias).max()
        bias = question.sign * solution.bias
        choices = _unbeaten(solution, choices, bias - blur, bias + blur, counts_rewards=True, keep=own)
    if not own or question.steps is not None or isinstance(solution.criterion, Discounted):
        return choices
    # Without a discount an action can keep the value on paper and yet, taken every time, never collect it.
    return [choice for choice in choices if choice in own or _still_earns(solution, policy, position, choice)]


def _unbeaten(
    solution: Solution, choices: list[int], worst: Floats, best: Floats, counts_rewards: bool, keep: list[int]
) -> list[int]:
    """The choices whose best case is no worse than every other's worst case."""
    equations = solution.question.equations(solution.time)
    dynamics, lows, highs = equations.dynamics, [], []
    for choice in choices:
        row = dynamics.transitions_of(choice)
        weights, successors = equations.discount * dynamics.probabilities[row], dynamics.successors[row]
        reward = solution.question.sign * equations.rewards[choice] * counts_rewards
        with np.errstate(invalid="ignore"):
            low, high = reward + weights @ worst[successors], reward + weights @ best[successors]
        slack = rounding(len(weights)) * (abs(reward) + abs(high)) if np.isfinite(high) else 0
        lows.append(-np.inf if np.isnan(low) else low - slack)
        highs.append(-np.inf if np.isnan(high) else high + slack)
    to_beat = max(lows)
    return [choice for choice, high in zip(choices, highs, strict=True) if high >= to_beat or choice in keep]


def _still_earns(solution: Solution, policy: Policy, position: int, choice: int) -> bool:
    question, choices = solution.question, policy.choices.copy()
    choices[position] = choice
    switched = Policy.from_choices(solution.model, choices)
    try:
        earned = evaluate(
            solution.model, switched, solution.criterion, minimize=question.minimize, reward=question.reward
        )
    except ModelError:  # Its total is not even defined.
        return False
    if question.minimize:
        return bool(earned.lower[position] <= solution.upper[position])
    return bool(earned.upper[position] >= solution.lower[position])
