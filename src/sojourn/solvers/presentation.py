"""A solution as a table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sojourn.criteria import Average
from sojourn.model import MDP
from sojourn.model.assembly import NO_ACTION
from sojourn.solvers.digits import supported
from sojourn.solvers.solution import Solution

if TYPE_CHECKING:
    import polars as pl

DIGITS_SHOWN = 7
_ROWS_IN_REPR = 12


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
    rule = None if solution.time == solution.question.steps else solution.policy.at(solution.time).rule_at(position)
    if isinstance(rule, dict):
        return ", ".join(f"{action} {chance:.3g}" for action, chance in rule.items())
    return "" if rule is None else str(rule)


def solution_text(solution: Solution) -> str:
    states = solution.model.states
    rows = [
        (str(states[at]), shown_value(solution, at), shown_rule(solution, at))
        for at in range(min(len(states), _ROWS_IN_REPR))
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(2)]
    lines = [f"  {state:<{widths[0]}}  {value:>{widths[1]}}  {rule}".rstrip() for state, value, rule in rows]
    if len(states) > len(rows):
        lines.append(f"  ... and {len(states) - len(rows):,} more states")
    return "\n".join([headline(solution), *lines, *filter(None, [solution.explanation])])


def solution_frame(solution: Solution) -> pl.DataFrame:
    import polars as pl

    model, steps = solution.model, solution.question.steps
    states, actions = (
        _label_column("state", model.states),
        _label_column("action", model.actions).extend_constant(None, 1),
    )
    frames = []
    for time in range(steps or 1):
        stage, columns = solution.at(time), {}
        positions = np.arange(len(states))
        if isinstance(model, MDP) and steps != 0:
            policy = solution.policy.at(time)
            positions = model.dynamics.choice_states()[policy.choices].astype(np.int64)
            numbers = model.choice_actions[policy.choices]
            columns["action"] = actions.gather(np.where(numbers == NO_ACTION, len(model.actions), numbers))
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


def _label_column(name: str, labels: Sequence[Hashable]) -> pl.Series:
    import polars as pl

    if isinstance(labels, range) or all(type(label) is int and abs(label) < 2**63 for label in labels):
        return pl.Series(name, labels, pl.Int64)
    return pl.Series(name, list(map(str, labels)), pl.String)
