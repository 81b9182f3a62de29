"""Time loading UMB and DRN beside stormpy, and building from step functions: formats.py [FILE...]

Without files, it writes a grid world and a random model in each format. A load is timed as the best of
up to three. A build is timed once, and includes compiling.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import stormpy
from scipy.sparse import csr_array

import sojourn as sj

MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))
DEMANDS = np.full(20, 1 / 20)


def grid(side):
    def slide(cell, heading):
        for direction in range(4):
            across, down = MOVES[direction]
            after = min(max(cell[0] + across, 0), side - 1), min(max(cell[1] + down, 0), side - 1)
            yield 0.7 if direction == heading else 0.1, after, -1.0

    return sj.MDP.from_function(slide, (0, 0), range(4), terminal=(side - 1, side - 1))


def inventory(largest_order):
    def sell(state, order):
        stock, arriving, ordered = state
        for demand in range(len(DEMANDS)):
            left = max(min(stock + arriving, 199) - demand, 0)
            yield DEMANDS[demand], (left, ordered, order), 4.0 * min(demand, stock) - 0.1 * left - order

    return sj.MDP.from_function(sell, (0, 0, 0), range(largest_order + 1))


def garnet(states, actions=4, branches=5):
    chance, rows = np.random.default_rng(0), states * actions
    entries = chance.dirichlet(np.ones(branches), rows).ravel(), chance.integers(0, states, rows * branches)
    matrix = csr_array((*entries, np.arange(rows + 1) * branches), shape=(rows, states))
    return sj.MDP.from_pairs(matrix, chance.random(rows), *np.divmod(np.arange(rows), actions))


def seconds(call, *arguments):
    times = []
    while len(times) < 3 and sum(times) < 2:
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def race(path):
    load = stormpy.build_model_from_drn if ".drn" in path.suffixes else stormpy.build_model_from_umb
    ours, theirs = seconds(sj.read, path), seconds(load, str(path))
    print(f"{path.name:26}storm {theirs:7.3f} s  sojourn {ours:7.3f} s  {theirs / ours:5.1f}x", flush=True)


def main():
    for name in sys.argv[1:]:
        race(Path(name))
    if sys.argv[1:]:
        return
    for build, size in [(grid, 1000), (grid, 2000), (inventory, 23)]:
        start = time.perf_counter()
        transitions = len(build(size).dynamics.successors)
        taken = time.perf_counter() - start
        print(f"{build.__name__:10}{transitions:12,} transitions {taken:5.1f} s {transitions / taken / 1e6:5.1f} M/s")
    numbered_grid = sj.MDP.from_parts(grid(300).parts._replace(states=range(300**2)))
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in [("grid", numbered_grid), ("random", garnet(100_000))]:
            for ending in ("umb", "umb.gz", "drn"):
                sj.write(model, path := Path(scratch, f"{name}.{ending}"))
                race(path)


if __name__ == "__main__":
    main()
