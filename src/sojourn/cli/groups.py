"""Groups of options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a parameter that is a dataclass as a parameter of its own."""
    given = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(each.annotation).parameters
        for name, each in given.items()
        if hasattr(each.annotation, "__dataclass_fields__")
    }
    flat = [field for name, each in given.items() for field in (groups[name].values() if name in groups else [each])]

    @wraps(command)
    def gathering(**options: Any) -> None:
        for name, fields in groups.items():
            options[name] = given[name].annotation(**{field: options.pop(field) for field in fields})
        command(**options)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    vars(gathering)["__signature__"] = signature
    gathering.__annotations__ = {each.name: each.annotation for each in flat}
    return gathering
