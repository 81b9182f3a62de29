"""The options that `explain` and `report` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from sojourn.analysis.explanations import Explanation, explain
from sojourn.cli.answers import AnswerOptions
from sojourn.cli.asking import CriterionOptions, SolverOptions
from sojourn.cli.following import RunOptions
from sojourn.cli.loading import ModelOptions, assignments
from sojourn.cli.policies import load_policy
from sojourn.errors import ModelError


@dataclass
class ExplainOptions:
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="The current policy, to compare with the best; or 'uniform'.")
    ] = None
    start: Annotated[
        list[str] | None,
        typer.Option(metavar="STATE", help="Where visits are counted from. Repeatable, also as STATE=PROBABILITY."),
    ] = None
    weight: Annotated[
        list[str] | None, typer.Option(metavar="STREAM=NUMBER", help="Optimize a weighted sum of streams. Repeatable.")
    ] = None
    time: Annotated[int, typer.Option(help="Over a finite horizon, the time to explain.")] = 0

    def explain(
        self, loading: ModelOptions, asking: CriterionOptions, solver: SolverOptions, output: Path | None
    ) -> Explanation:
        AnswerOptions(output=output).check(loading.source, *filter(None, [self.policy]))
        criterion, model = asking.criterion(), loading.load()
        arguments: dict[str, Any] = solver.arguments(model)
        if self.weight:
            if solver.reward is not None:
                raise ModelError("--weight does not go with --reward. Give that stream a weight too.")
            weights = assignments(self.weight, "--weight")
            arguments["reward"] = {name: number(text, "--weight") for name, text in weights.items()}
        current = None if self.policy is None else load_policy(model, self.policy)
        start = RunOptions(start=self.start).first_states(model)
        return explain(model, criterion, **arguments, current=current, start=start, time=self.time)


def number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ModelError(f"{option} needs a number, not {text!r}.") from None
