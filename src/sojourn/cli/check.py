from collections.abc import Collection

from sojourn.cli.groups import with_groups
from sojourn.cli.loading import ModelOptions
from sojourn.cli.output import AsJson, plain, print_json
from sojourn.errors import listing


@with_groups
def command(loading: ModelOptions, as_json: AsJson = False) -> None:
    """Check a model, and say what was read from it."""
    model = loading.load()
    costs = [name for name, stream in model.rewards.items() if stream.is_cost]
    facts: dict[str, Collection[object]] = {
        "states": model.states,
        "actions": model.actions,
        "rewards": [name for name in model.rewards if name not in costs],
        "costs": costs,
        "labels": list(model.labels),
        "terminal": model.terminal,
        "initial": () if model.initial is None else model.states_in(model.initial > 0),
    }
    if as_json:
        print_json({"kind": type(model).__name__, **facts})
        return
    print(f"A valid {model.summary()}")
    for name, members in facts.items():
        if members:
            print(plain(f"  {name:9} {listing(members)}"))
