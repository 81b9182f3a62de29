"""Backward induction over a finite number of steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sojourn._arrays import Floats, Indices, Mask
from sojourn.errors import ModelError
from sojourn.model import Model, Policy, TimedPolicy
from sojourn.solvers.bellman import Equations
from sojourn.solvers.certificates import Bracket
from sojourn.solvers.driver import Run
from sojourn.solvers.pruning import Pruner
from sojourn.solvers.soft import entropy, soft_maximum, soft_slack

MOST_DECISIONS = 2 * 10**10
_VALUES_KEPT = 2**24  # Beyond this many, values are kept only at checkpoints and computed again when asked for.


@dataclass
class Horizon:
    """A problem of maximizing. `equations` has an entry for each step, or one for all."""

    model: Model
    equations: Sequence[Equations]
    cancellation: float
    steps: int
    payoffs: Floats
    pinned: Mask | None = None
    """States whose value is their payoff at every time. With them, the values are probabilities."""
    temperature: float = 0
    rule: Callable[[int], Policy] | None = None
    """The policy to follow, if not the best."""

    def at(self, time: int) -> Equations:
        return self.equations[time if len(self.equations) > 1 else 0]


class Induction:
    """The values and the policy at every time."""

    def __init__(self, horizon: Horizon, run: Run) -> None:
        self._horizon = horizon
        steps, size = horizon.steps, len(horizon.payoffs)
        self._first_choices = horizon.at(0).first_choices()
        most_actions = int(np.diff(horizon.at(0).dynamics.first_choice).max())
        decides = most_actions > 1 and horizon.rule is None and not horizon.temperature
        if decides and steps * size > MOST_DECISIONS:
            raise ModelError(
                f"A policy for {steps:,} steps and {size:,} states is over the limit of {MOST_DECISIONS:,} decisions. "
                "For so long a horizon, use Discounted, Total or Average."
            )
        self._stride = 1 if steps * size <= _VALUES_KEPT else math.isqrt(steps)
        self._kept = np.empty((-(-steps // self._stride) + 1, size))
        self._decisions = np.empty((steps * decides, size), np.min_scalar_type(most_actions - 1))
        self._errors = np.zeros(steps + 1)

        values, choices = horizon.payoffs.copy(), self._first_choices.copy()
        self._kept[-1], largest = values, float(np.abs(values).max())
        back_up = Pruner(horizon.at(0), values, choices) if len(horizon.equations) == 1 else None
        fixed_slack = soft_slack(horizon.at(0).dynamics, horizon.temperature) if horizon.temperature else 0.0
        for time in reversed(range(steps)):
            equations, later = horizon.at(time), largest
            largest = self._step(time, values, choices, back_up)
            slack = equations.rounding * (largest + 2 * later + horizon.cancellation) + fixed_slack
            self._errors[time] = (equations.discount * self._errors[time + 1] + slack) * (1 + 1e-15)
            if decides:
                np.subtract(choices, self._first_choices, out=self._decisions[time], casting="unsafe")
            if time % self._stride == 0:
                self._kept[time // self._stride] = values
            run.progress.update(note=f"step {steps - time:,} of {steps:,}")

    def _step(self, time: int, values: Floats, choices: Indices, back_up: Pruner | None = None) -> float:
        """Turn `values` from those of `time + 1` into those of `time`, and return the largest in size."""
        horizon, equations = self._horizon, self._horizon.at(time)
        if horizon.rule is not None:
            policy = horizon.rule(time)
            action_values = equations.action_values(values)[policy.choices]
            largest = float(np.abs(action_values).max())
            if policy.weights is not None:
                starts = np.searchsorted(policy.choices, self._first_choices)
                action_values = np.add.reduceat(policy.weights * action_values, starts)
                largest *= len(policy.choices) - len(policy) + 1
            values[:] = action_values + horizon.temperature * entropy(policy)
        elif horizon.temperature:
            values[:] = soft_maximum(equations.dynamics, equations.action_values(values), horizon.temperature)[0]
            largest = 2 * float(np.abs(values).max())
        else:
            backup = back_up() if back_up else equations.back_up(values, np.empty_like(values), choices)
            values[:], largest = backup.improved, max(backup.extremes.most, -backup.extremes.least)
        if horizon.pinned is not None:
            np.copyto(values, horizon.payoffs, where=horizon.pinned)
        return largest

    def values(self, time: int) -> Floats:
        checkpoint = -(-time // self._stride)
        values, choices = self._kept[checkpoint].copy(), self._first_choices.copy()
        for earlier in reversed(range(time, min(checkpoint * self._stride, self._horizon.steps))):
            self._step(earlier, values, choices)
        return values

    def bracket(self, time: int) -> Bracket:
        horizon, values = self._horizon, self.values(time)
        if horizon.pinned is None:
            return Bracket.around(values, self._errors[time], self._first_choices)
        # Terms of one sign cannot cancel, so each step adds only a relative error.
        left = horizon.steps - time
        worst = max(equations.rounding for equations in horizon.equations)
        radius = np.where(horizon.pinned, 0, np.abs(values) * math.expm1(4 * left * worst) + left * 1e-305)
        return Bracket.around(values, radius, self._first_choices).clipped(*sorted((0, horizon.payoffs.min() or 1)))

    def policy(self) -> TimedPolicy:
        return TimedPolicy.on_demand(self._horizon.steps, self._rule)

    def _rule(self, time: int) -> Policy:
        horizon, equations = self._horizon, self._horizon.at(time)
        if horizon.temperature:
            action_values = equations.action_values(self.values(time + 1))
            return Policy.from_probabilities(
                horizon.model, soft_maximum(equations.dynamics, action_values, horizon.temperature)[1]
            )
        decisions = self._decisions[time] if len(self._decisions) else 0
        return Policy.from_choices(horizon.model, self._first_choices + decisions)
