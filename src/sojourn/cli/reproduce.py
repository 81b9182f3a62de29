"""`sojourn reproduce`: rerun a classic experiment."""

from pathlib import Path
from typing import Annotated

import typer

from sojourn.cli.output import AsJson, plain, print_json, print_table
from sojourn.reports import EXPERIMENTS, reproduce


def command(
    name: Annotated[str | None, typer.Argument(help="The experiment. Leave it out to list them.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Where to draw the figure.", show_default="sojourn-NAME.png")
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the random numbers.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Rerun a classic experiment, draw its figure, and print measured beside reference values."""
    if name is None:
        summaries = {name: summary for name, (_, summary) in EXPERIMENTS.items()}
        return print_json(summaries) if as_json else print_table(("experiment", "shows"), summaries.items(), 2)

    from sojourn.plots.figures import picture_format, save

    if plot:
        picture_format(plot)
    method, checks, draw = reproduce(name, seed)
    save(draw(), plot := plot or Path(f"sojourn-{name}.png"))
    if as_json:
        listed = [{**check._asdict(), "agrees": check.agrees} for check in checks]
        agrees = all(check.agrees for check in checks)
        return print_json({"experiment": name, "method": method, "agrees": agrees, "checks": listed, "figure": plot})
    rows = [
        (
            check.subject,
            check.quantity,
            f"{check.measured:.{check.decimals + 1}f}",
            f"{check.reference:.{check.decimals}f} ± {check.tolerance:g}",
            "yes" if check.agrees else "NO",
        )
        for check in checks
    ]
    print_table(("", "quantity", "measured", "reference", "agrees"), rows, 2)
    return print(f"\n{method}\nThe figure is in {plain(plot)}.")
