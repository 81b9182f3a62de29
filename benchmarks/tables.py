"""Time reading large transition tables beside Polars, or measure how often the interval from a log is right.

    python benchmarks/tables.py speed [NAME ...]
    python benchmarks/tables.py coverage [NAME ...]

Polars only splits the file into columns. Sojourn also numbers the labels, groups the rows and checks the model.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import sojourn as sj

ROWS, ACTIONS = 10**7, ("wait", "repair", "replace", "sell")
LOGS, RESAMPLES = 200, 40  # Fewer resamples than by default, to finish in minutes.


class Shape(NamedTuple):
    states: int
    reach: int
    """How far a successor may be from its state."""
    is_shuffled: bool = False


SHAPES = {
    "few": Shape(2_500, 2_500),
    "local": Shape(250_000, 100),
    "scattered": Shape(250_000, 250_000),
    "million": Shape(1_250_000, 100),
    "shuffled": Shape(25_000, 25_000, is_shuffled=True),
}


def transition_table(shape):
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(ROWS // shape.states // len(ACTIONS)), shape.states * len(ACTIONS))
    pairs = np.arange(ROWS) // chances.shape[1]
    states, names = pairs // len(ACTIONS), pl.Series([f"state_{number}" for number in range(shape.states)])
    frame = pl.DataFrame(
        {
            "state": names.gather(states),
            "action": pl.Series(ACTIONS).gather(pairs % len(ACTIONS)),
            "next_state": names.gather((states + random.integers(shape.reach, size=ROWS)) % shape.states),
            "probability": chances.ravel(),
            "reward": random.normal(size=ROWS).round(2),
        }
    )
    return frame.sample(fraction=1, shuffle=True, seed=0) if shape.is_shuffled else frame


def seconds(read, path):
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def speed(name):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.csv"
        transition_table(SHAPES[name]).write_csv(path)
        theirs, ours = np.min([[seconds(pl.read_csv, path), seconds(sj.read, path)] for _ in range(3)], axis=0)
    print(f"{name:10} Polars {theirs:.2f} s   Sojourn {ours:.2f} s   ratio {ours / theirs:.1f}")


class World(NamedTuple):
    states: int
    actions: int
    ids: int
    steps: int
    spread: float = 1
    """Of the mean rewards. At 0, all actions tie."""
    habit: float = 100
    """The smaller, the more the logged behaviour favours some actions."""


WORLDS = {
    "ample": World(6, 3, 400, 20),
    "sparse": World(15, 4, 60, 15),
    "lopsided": World(10, 3, 150, 15, habit=0.7),
    "tied": World(8, 4, 150, 20, spread=0),
    "one-id": World(6, 3, 1, 1000),
}


def synthetic_log(world, random):
    """A random model, and a shuffled log of it with a tenth of the rows missing and every history unfinished."""
    shape = (world.states, world.actions)
    chances = random.dirichlet(np.full(world.states, 0.4), shape)
    rewards = world.spread * random.normal(size=shape)
    behaviour = random.dirichlet(np.full(world.actions, world.habit), world.states)
    states, rows = random.integers(world.states, size=world.ids), []
    for step in range(world.steps):
        actions = random.multinomial(1, behaviour[states]).argmax(axis=1)
        earned = rewards[states, actions] + random.normal(size=world.ids)
        rows.append((np.arange(world.ids), np.full(world.ids, step), states, actions, earned))
        states = random.multinomial(1, chances[states, actions]).argmax(axis=1)
    log = pl.DataFrame(
        dict(zip(("id", "time", "state", "action", "reward"), map(np.hstack, zip(*rows, strict=True)), strict=True))
    )
    return sj.MDP(chances, rewards), log.sample(fraction=0.9, shuffle=True, seed=0)


def coverage(name):
    world, criterion, results = WORLDS[name], sj.Discounted(0.9), []
    for seed in range(LOGS):
        truth, log = synthetic_log(world, np.random.default_rng(seed))
        fitted = sj.estimate(log, criterion, resamples=RESAMPLES, seed=seed)
        rule = dict.fromkeys(truth.states, 0) | dict(fitted.policy)
        values = sj.evaluate(truth, rule, criterion).values
        true = values.mean() if world.ids > 1 else values[list(fitted.model.states)] @ fitted.model.initial
        low, high = fitted.interval
        results.append((low <= true <= high, fitted.promised - true, fitted.value - true, high - low))
    covered, flattery, bias, width = np.mean(results, axis=0)
    print(
        f"{name:10} covered {covered:.1%}   width {width:.2f}   mean error: promised {flattery:+.2f}, value {bias:+.2f}"
    )


if __name__ == "__main__":
    measure, cases = {"speed": (speed, SHAPES), "coverage": (coverage, WORLDS)}[(sys.argv[1:] or ["speed"])[0]]
    for case in sys.argv[2:] or cases:
        measure(case)
