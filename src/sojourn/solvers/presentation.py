"""A solution as a table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sojourn._arrays import Integers
from sojourn.criteria import Average
from sojourn.model import MDP, Model
from sojourn.model.assembly import NO_ACTION
from sojourn.model.display import ROWS_SHOWN, Table, left_out, rule_text
from sojourn.solvers.digits import supported
from sojourn.solvers.solution import Solution

if TYPE_CHECKING:
    import polars as pl

DIGITS_SHOWN = 7


def headline(solution: Solution) -> str:
    """What was asked, and how sure the answer is."""
    aim = ""
    if isinstance(solution.model, MDP):
        aim = (", minimized" if solution.minimize else ", maximized") if solution.optimized else ", under the policy"
    when = "" if solution.question.steps is None else f", at time {solution.time}"
    return f"{solution.criterion}{aim}{when}. Every value is within {_rounded_up(solution.error_bound)} of the truth."


def _rounded_up(bound: float) -> str:
    return f"{bound * 1.05:.1e}" if 0 < bound < np.inf else f"{bound:g}"


def shown_value(solution: Solution, position: int, most: int = DIGITS_SHOWN) -> str:
    return supported(float(solution.values[position]), solution.lower[position], solution.upper[position], most)


def shown_rule(solution: Solution, position: int) -> str:
    if solution.time == solution.question.steps:
        return ""
    return rule_text(solution.policy.at(solution.time).rule_at(position))


def solution_table(solution: Solution) -> Table:
    states, columns = solution.model.states, 3 if isinstance(solution.model, MDP) else 2
    rows = [
        (states[at], shown_value(solution, at), shown_rule(solution, at))[:columns]
        for at in range(min(len(states), ROWS_SHOWN))
    ]
    notes = [*left_out(len(states) - len(rows), "state"), *filter(None, [solution.explanation])]
    return Table(headline(solution), ("state", "value", "action")[:columns], rows, "<><"[:columns], notes)


def solution_frame(solution: Solution) -> pl.DataFrame:
    import polars as pl

    model, steps = solution.model, solution.question.steps
    states = label_column("state", model.states)
    frames = []
    for time in range(steps or 1):
        stage, columns = solution.at(time), {}
        positions = np.arange(len(states))
        if isinstance(model, MDP) and steps != 0:
            policy = solution.policy.at(time)
            positions = model.dynamics.choice_states()[policy.choices].astype(np.int64)
            columns["action"] = action_column(model, policy.choices)
            if policy.weights is not None:
                columns["probability"] = pl.Series(policy.weights)
        arrays = {"value": stage.rounded(), "lower": stage.lower, "upper": stage.upper}
        if isinstance(solution.criterion, Average):
            arrays["bias"] = solution.bias
        frame = pl.DataFrame(
            {"state": states.gather(positions), **columns, **{name: array[positions] for name, array in arrays.items()}}
        )
        frames.append(frame if steps is None else frame.select(pl.lit(time, pl.Int64).alias("time"), pl.all()))
    whole = pl.concat(frames, how="diagonal")
    return whole.with_columns(pl.col("probability").fill_null(1.0)) if "probability" in whole.columns else whole


def action_column(model: Model, choices: Integers) -> pl.Series:
    """The action of each choice. It is null in a terminal state, and for the choice -1."""
    numbers = model.choice_actions[choices]
    actions = label_column("action", model.actions).extend_constant(None, 1)
    return actions.gather(np.where((numbers == NO_ACTION) | (choices < 0), len(model.actions), numbers))


def label_column(name: str, labels: Sequence[Hashable]) -> pl.Series:
    import polars as pl

    if isinstance(labels, range) or all(type(label) is int and abs(label) < 2**63 for label in labels):
        return pl.Series(name, labels, pl.Int64)
    return pl.Series(name, list(map(str, labels)), pl.String)
