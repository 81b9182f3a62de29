"""A live bandit's state as JSON. Loading runs no code and imports nothing that the file names."""

import json
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sojourn._jit.records import Record, fields
from sojourn._random import Stream, new_stream
from sojourn.bandits.strategy import Memory, Strategy, new_memory
from sojourn.errors import ModelError

FORMAT = "sojourn-bandit"
VERSION = 1

_SAVED = ("counts", "values", "weights", "scores", "models", "plays", "shared")


class State(NamedTuple):
    arms: tuple[Hashable, ...]
    strategy: Strategy
    memory: Memory
    stream: Stream


def encode(state: State) -> str:
    arrays = {name: getattr(state.memory, name).ravel().tolist() for name in _SAVED}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "arms": _plain(state.arms),
        "strategy": _plain(state.strategy),
        "features": len(state.memory.context),
        "stream": f"{state.stream[0]:016x}",  # Too long for the numbers of many JSON readers.
        "memory": {name: [x if math.isfinite(x) else str(x) for x in array] for name, array in arrays.items()},
    }
    return json.dumps(document)


def _plain(value: object) -> object:
    if isinstance(value, Record):
        parameters = {name: _plain(each) for name, each in fields(value).items()}
        return {"class": type(value).__name__, "parameters": parameters}
    if type(value) is tuple:
        return [_plain(each) for each in value]
    if value is None or type(value) in (str, int, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ModelError(f"{value!r} cannot be saved. Arms and parameters must be text, finite numbers or tuples.")


def decode(text: str | bytes, classes: Iterable[type[Record]]) -> State:
    known = {cls.__name__: cls for cls in (*_built_in(Record), *classes)}
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ModelError("This is not a saved bandit.")
        if document["version"] != VERSION:
            raise ModelError(f"This bandit was saved in format {document['version']!r}. Upgrade Sojourn.")
        arms = _rich(list(document["arms"]), {})
        memory, stream = new_memory(len(arms), document["features"])[0], new_stream()
        stream[0] = int(document["stream"], 16)
        for name in _SAVED:
            array = getattr(memory, name)
            array[...] = np.array(document["memory"][name], np.float64).reshape(array.shape)
            if name != "scores" and np.isnan(array).any():
                raise ValueError(f"its {name} are not all numbers")
        return State(arms, _rich(document["strategy"], known), memory, stream)
    except ModelError:
        raise
    except KeyError as error:
        raise ModelError(f"The saved bandit is damaged: {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelError(f"The saved bandit is damaged: {error}.") from error


def _rich(value: Any, known: dict[str, type[Record]]) -> Any:
    if isinstance(value, dict):
        if (name := value["class"]) not in known:
            raise ModelError(f"The saved bandit uses {name!r}, which is not built in. List it in classes=.")
        return known[name](**{key: _rich(each, known) for key, each in value["parameters"].items()})
    return tuple(_rich(each, known) for each in value) if isinstance(value, list) else value


def _built_in(cls: type[Record]) -> Iterator[type[Record]]:
    for subclass in cls.__subclasses__():
        if subclass.__module__.startswith(("sojourn.bandits.", "sojourn.learning.schedules")):
            yield subclass
            yield from _built_in(subclass)
