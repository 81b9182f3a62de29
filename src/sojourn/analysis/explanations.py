"""Why the best policy is what it is, and what another one loses."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sojourn._arrays import ROUNDOFF, Floats, Integers, frozen
from sojourn.analysis import wording
from sojourn.analysis.objectives import Reward, expectation, objective, product, start_of, visits_by_stage
from sojourn.analysis.processes import Rule
from sojourn.criteria import Average, Criterion, FiniteHorizon, Reach
from sojourn.errors import ModelError
from sojourn.model import Model
from sojourn.model.display import ROWS_SHOWN, Table, Tabular
from sojourn.solvers import Solution, evaluate, solve
from sojourn.solvers.digits import round_to_errors

if TYPE_CHECKING:
    import polars as pl


def explain(
    model: Model,
    criterion: Criterion,
    minimize: bool | None = None,
    reward: Reward = None,
    method: str = "auto",
    tol: float = 1e-6,
    *,
    current: Rule = None,
    start: Any = None,
    time: int = 0,
) -> Explanation:
    """Solve, and say what each alternative loses and which decisions matter most. Most arguments are as in `solve`.

    Args:
        reward: May also give weights for several streams, as in {"revenue": 1, "repairs": -1}.
        current: A policy to compare with the best.
        start: Where visits are counted from. By default the model's start, or else all states equally.
        time: Over a finite horizon, the time whose actions and losses are shown.
    """
    question = objective(model, criterion, minimize, reward, tol)
    if time and question.steps is None:
        raise ModelError("Only a finite horizon has times. Leave `time` out.")
    if question.steps == time:
        raise ModelError(f"No action is taken at time {time}: the steps have run out.")
    chances, aim = start_of(question, start), {"minimize": question.minimize, "reward": question.reward, "tol": tol}
    given = None if current is None else evaluate(question.model, current, criterion, **aim).at(time)  # type: ignore[arg-type]
    best = solve(question.model, criterion, method=method, **aim).at(time)  # type: ignore[arg-type]
    return Explanation(best, given, chances, reward, start is not None or model.initial is not None)


class Explanation(Tabular):
    """Arrays are in the order of `model.states`, except `losses`. Each is computed when it is first asked for."""

    def __init__(
        self, solution: Solution, current: Solution | None, start: Floats, reward: Reward, has_start: bool
    ) -> None:
        self.solution, self.model, self.start, self.reward = solution, solution.model, start, reward
        self.current = current
        """The values of the policy that was given for comparison."""
        self.has_start = has_start

    @cached_property
    def losses(self) -> Floats:
        """For each state and action, what taking it once loses. It is 0 where the bounds cannot tell it from 0.

        Under `Average` it is a loss in total, and infinite if the action lowers the long-run reward.
        """
        return frozen(losses_of(self.solution))

    @cached_property
    def next_best(self) -> Integers:
        """The choice that loses least apart from the policy's own, or -1 where there is none."""
        return frozen(_next_best(self.solution, self.losses))

    @property
    def margins(self) -> Floats:
        """What the next best action loses, or 0 where there is none."""
        return _margins(self.losses, self.next_best)

    @property
    def visits(self) -> Floats:
        """The expected discounted visits under the best policy. Under `Average`, the share of time."""
        return self._weighed[0]

    @property
    def stakes(self) -> Floats:
        """Visits times margin: the rate at which the start's value falls as the next best action is mixed in."""
        return self._weighed[1]

    @cached_property
    def _weighed(self) -> Floats:
        totals = np.zeros((2, len(self.start)))
        for stage, visits in visits_by_stage(self.solution, self.start):
            losses = self._losses_at(stage.time)
            totals += visits, product(visits, _margins(losses, _next_best(stage, losses)))
        return frozen(totals)

    def _losses_at(self, time: int) -> Floats:
        return self.losses if time == self.solution.time else losses_of(self.solution.at(time))

    @cached_property
    def ranking(self) -> Integers:
        """The positions of the states, with the highest stake first."""
        return frozen(np.lexsort((-self.visits, self.next_best < 0, -self.stakes)))

    @cached_property
    def streams(self) -> dict[str, Solution]:
        """The best policy's value in each stream of rewards, and in any terminal payoff, before weighting."""
        solution, criterion = self.solution, self.solution.criterion
        if isinstance(criterion, Reach):
            return {}
        formula = solution.question.reward if isinstance(self.reward, Mapping) else None
        asked: dict[str, tuple[Criterion, str | float]] = {}
        if isinstance(criterion, FiniteHorizon) and criterion.terminal is not None:
            asked["terminal payoff"], criterion = (criterion, 0), replace(criterion, terminal=None)
        asked = {name: (criterion, name) for name in self.model.rewards if name != formula} | asked
        return {
            name: evaluate(self.model, solution.policy, *each, tol=solution.question.tolerance).at(solution.time)
            for name, each in asked.items()
        }

    @cached_property
    def comparison(self) -> Comparison:
        """The current policy against the best."""
        if self.current is None:
            raise ModelError("There is no policy to compare. Pass one as current= (--policy).")
        starts, blame = self.model.dynamics.first_choice[:-1], np.zeros(len(self.start))

        def losses_at(time: int, current: Solution = self.current) -> Floats:
            return np.add.reduceat(product(current.policy.at(time).probabilities(), self._losses_at(time)), starts)

        for stage, visits in visits_by_stage(self.current, self.start):
            blame += product(visits, losses_at(stage.time))
        gaps = _lead(
            self.solution, self.solution.values, self.current.values, self.solution.errors + self.current.errors
        )
        return Comparison(gaps, losses_at(self.solution.time), blame)

    def best_actions(self, state: Hashable) -> tuple[Hashable, ...]:
        return self.solution.optimal_actions(state)

    def action_losses(self, state: Hashable) -> dict[Hashable, float]:
        """What each action of `state` loses, least first."""
        losses = self.losses[self.model.dynamics.choices_of(self.model.index(state))].tolist()
        return dict(sorted(zip(self.model.actions_in(state), losses, strict=False), key=lambda pair: pair[1]))

    def split(self, state: Hashable) -> dict[str, float]:
        """The value of `state` in each of `streams`."""
        return {name: solution.value(state) for name, solution in self.streams.items()}

    def to_frame(self, by_action: bool = False) -> pl.DataFrame:
        """A row for each state, or for each state and action."""
        return wording.action_frame(self) if by_action else wording.state_frame(self)

    def tables(self, most: int = ROWS_SHOWN, positions: Integers | None = None) -> list[Table]:
        """For the states at `positions`, or else the `most` that matter most."""
        return wording.tables(self, most, positions)


class Comparison(NamedTuple):
    gaps: Floats
    """How much worse the current policy is, from each state."""
    losses: Floats
    """What its action in each state loses, each time that it is taken."""
    blame: Floats
    """Its own visits times those losses. With a discount or a horizon, these sum to the gap at the start."""


def losses_of(solution: Solution) -> Floats:
    dynamics, question = solution.model.dynamics, solution.question
    owners, q = dynamics.choice_states(), solution.q
    best = q[solution.policy.at(solution.time).choices][owners]
    errors = 2 * np.maximum.reduceat(expectation(dynamics, solution.following.errors), dynamics.first_choice[:-1])
    if not isinstance(solution.criterion, Average):
        return _lead(solution, best, q, errors[owners])
    lasting = _lead(solution, solution.values[owners], expectation(dynamics, solution.values), errors[owners])
    return np.where(lasting > 0, np.inf, _lead(solution, best, q, question.tolerance * np.abs(solution.bias).max()))


def _lead(solution: Solution, better: Floats, worse: Floats, errors: Floats | float) -> Floats:
    """The difference, to the digits that its errors support. Equal infinities do not differ."""
    with np.errstate(invalid="ignore"):
        lead = solution.question.sign * (better - worse)
        errors = errors + 8 * ROUNDOFF * np.nan_to_num(np.abs(better) + np.abs(worse), posinf=0)
        # A difference that is sure to be there must not be rounded away.
        return np.where(lead > errors, round_to_errors(lead, np.minimum(errors, lead / 20)), 0)


def _next_best(solution: Solution, losses: Floats) -> Integers:
    dynamics = solution.model.dynamics
    starts, others = dynamics.first_choice[:-1], losses.copy()
    others[solution.policy.at(solution.time).choices] = np.nan
    is_least = others == np.fmin.reduceat(others, starts)[dynamics.choice_states()]
    found = np.maximum.reduceat(np.where(is_least, np.arange(len(losses)), -1), starts)
    return np.where(solution.question.ended, -1, found)


def _margins(losses: Floats, next_best: Integers) -> Floats:
    return np.where(next_best < 0, 0, losses[next_best])
