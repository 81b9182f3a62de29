"""The options that say what to ask of a model."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from sojourn.cli.loading import assignments
from sojourn.criteria import Average, Criterion, Discounted, FiniteHorizon, Reach, Total
from sojourn.errors import ModelError
from sojourn.model import Model


def _option(explanation: str, *names: str, metavar: str | None = None, panel: str = "Criterion") -> Any:
    return typer.Option(*names, help=explanation, metavar=metavar, rich_help_panel=panel)


# Each criterion's own option, and the others that go with it.
_COMPANIONS = {
    "reach": {"avoid", "within"},
    "until": {"total"},
    "total": set(),
    "average": set(),
    "steps": {"discount", "payoff", "temperature"},
    "discount": {"temperature"},
}


@dataclass
class CriterionOptions:
    discount: Annotated[float | None, _option("The discounted return, for a discount from 0 to 1.")] = None
    steps: Annotated[int | None, _option("The return of this many steps, perhaps with --discount.")] = None
    total: Annotated[bool, _option("The sum of all rewards.", "--total")] = False
    until: Annotated[list[str] | None, _option("The sum before this state or label. Repeatable.", metavar="TARGET")] = (
        None
    )
    average: Annotated[bool, _option("The long-run reward per step.", "--average")] = False
    reach: Annotated[list[str] | None, _option("The probability of arriving here. Repeatable.", metavar="TARGET")] = (
        None
    )
    avoid: Annotated[list[str] | None, _option("With --reach: without passing here.", metavar="TARGET")] = None
    within: Annotated[int | None, _option("With --reach: in at most this many steps.")] = None
    payoff: Annotated[
        list[str] | None, _option("With --steps: what ending in a state earns.", metavar="STATE=NUMBER")
    ] = None
    temperature: Annotated[float | None, _option("Use log-sum-exp in place of the maximum.")] = None

    def criterion(self) -> Criterion:
        given = {name for name, value in vars(self).items() if value is not None and value is not False}
        kind = next((name for name in _COMPANIONS if name in given), None)
        if kind is None:
            raise ModelError(
                "Say what to compute: --discount 0.95, --steps 10, --total, --until, --average or --reach."
            )
        if stray := given - {kind} - _COMPANIONS[kind]:
            raise ModelError(f"--{min(stray)} does not go with --{kind}.")
        discount, temperature = 1 if self.discount is None else self.discount, self.temperature or 0
        if self.reach:
            return Reach(_target(self.reach), _target(self.avoid), self.within)
        if self.steps is not None:
            return FiniteHorizon(self.steps, discount, _payoffs(self.payoff), temperature=temperature)
        if kind == "discount":
            return Discounted(discount, temperature=temperature)
        return Average() if self.average else Total(_target(self.until))


def _payoffs(texts: list[str] | None) -> dict[str, float] | None:
    try:
        return {state: float(number) for state, number in assignments(texts, "--payoff").items()} or None
    except ValueError as error:
        raise ModelError(f"--payoff takes STATE=NUMBER, and what follows = must be a number: {error}") from None


def _target(names: list[str] | None) -> str | list[str] | None:
    return names[0] if names and len(names) == 1 else names


@dataclass
class SolverOptions:
    minimize: Annotated[
        bool | None,
        _option("By default a cost is minimized, and all else maximized.", "--minimize/--maximize", panel="Solver"),
    ] = None
    reward: Annotated[
        str | None, _option("A reward stream's name, or a number earned on every step.", panel="Solver")
    ] = None
    method: Annotated[str, _option("auto, or a textbook method such as value_iteration.", panel="Solver")] = "auto"
    tol: Annotated[float, _option("The relative error allowed.", panel="Solver")] = 1e-6

    def arguments(self, model: Model) -> dict[str, Any]:
        return vars(self) | {"reward": chosen_reward(model, self.reward)}


def chosen_reward(model: Model, text: str | None) -> str | float | None:
    """A stream's name, or else a number."""
    try:
        return text if text is None or text in model.rewards else float(text)
    except ValueError:
        return text
