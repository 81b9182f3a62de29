"""Showing records to Numba. Importing this module imports Numba.

Each class of record gets a twin: a named tuple with a Numba type of its own, on which the class's methods are
registered. Twins are stored in this module's globals, because Numba's disk cache pickles them by name.
"""

import dataclasses
import hashlib
import inspect
import threading
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import models, overload, overload_method, register_model, typeof_impl

from sojourn._jit.compiler import compile_kernel
from sojourn._jit.records import Record, Uncompilable, current, fields

_lock = threading.Lock()


@overload(current, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _current(setting, step):  # type: ignore[no-untyped-def]  # Numba compares annotations too.
    if isinstance(setting, numba.types.Number):
        return lambda setting, step: setting
    return lambda setting, step: setting.at(step)


def compile_for(
    function: Callable[..., Any], classes: tuple[type, ...], records: tuple[Record, ...], examples: tuple[Any, ...]
) -> tuple[Callable[..., Any], list[Any]]:
    """The entry point of `function` for these arguments, and the twins to pass in place of the records."""
    foreign = [cls.__name__ for cls in classes if not _is_ours(cls)]
    with _lock:
        try:
            lowered = [_lower(record) for record in records]
            signature = tuple(map(numba.typeof, (*lowered, *examples)))
            return _dispatcher(function, classes).compile(signature), lowered
        except (NumbaError, UnsupportedBytecodeError, ValueError, TypeError, NotImplementedError) as error:
            if not foreign:
                raise
            raise Uncompilable(f"Numba cannot compile {' or '.join(foreign)}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    """The line of Numba's long report that names the cause."""
    lines = [line.strip() for line in str(error).splitlines()]
    causes = [line for line in lines if line.startswith(("Untyped", "Unknown", "Use of", "No impl"))]
    return causes[-1] if causes else next(line for line in lines if not line.startswith("Failed in"))


@cache
def _dispatcher(function: FunctionType, classes: tuple[type, ...]) -> Any:
    if not all(map(_is_ours, classes)):  # Nothing would tell the disk cache when users' code changes.
        return compile_kernel(function, reorder=False, allocates=True, foreign=True)
    methods = [method for cls in classes for method in _methods(cls).values()]
    variant = " ".join(_name(cls) for cls in classes)
    return compile_kernel(function, reorder=False, allocates=False, methods=methods, variant=variant)


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("sojourn.")


def _methods(cls: type) -> dict[str, FunctionType]:
    members = inspect.getmembers(cls, inspect.isfunction)
    return {name: method for name, method in members if not name.startswith("__")}


def _name(cls: Any) -> str:
    names = [field.name for field in dataclasses.fields(cls)]
    return f"{cls.__name__}_{hashlib.sha256(f'{cls.__module__} {names}'.encode()).hexdigest()[:8]}"


def _lower(value: Any) -> Any:
    if isinstance(value, Record):
        cls = type(value)
        return _twin(cls, () if _is_ours(cls) else _constants(cls))(*map(_lower, fields(value).values()))
    return np.array(value) if type(value) is tuple else value


def _constants(cls: type) -> tuple[object, ...]:
    """The outside values that methods read. Numba freezes them, so a change needs a new twin."""
    scopes = map(inspect.getclosurevars, _methods(cls).values())
    values = [value for scope in scopes for value in (*scope.globals.values(), *scope.nonlocals.values())]
    return tuple(each.tobytes() if isinstance(each, np.ndarray) else repr(each) for each in values)


@cache
def _twin(cls: Any, constants: tuple[object, ...]) -> Any:
    name = _name(cls) if _is_ours(cls) else f"{cls.__name__}_{_twin.cache_info().currsize}"
    twin = namedtuple(name, [field.name for field in dataclasses.fields(cls)], module=__name__)  # type: ignore[misc]
    # Numba passes `self` to a method only if its type is true, and an empty tuple's is not.
    members = {"__module__": __name__, "__bool__": lambda _: True}
    numba_type = type(f"{name}_type", (numba.types.NamedTuple,), members)
    globals().update({name: twin, numba_type.__name__: numba_type})
    register_model(numba_type)(models.TupleModel)
    typeof_impl.register(twin)(lambda value, _: numba_type([numba.typeof(each) for each in value], twin))
    for method_name, method in _methods(cls).items():
        ours = method.__module__.startswith("sojourn.")
        options = {"forceinline": True, "error_model": "numpy", "boundscheck": not ours}
        overload_method(numba_type, method_name, jit_options=options, strict=False)(_always(method))
    return twin


def _always(method: FunctionType) -> Callable[..., FunctionType]:
    def choose(*types: Any, **named: Any) -> FunctionType:
        return method

    choose.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return choose
