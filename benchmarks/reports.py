"""Time reports on large models, and the search for flips.

    python benchmarks/reports.py [WORKLOAD ...]
    python benchmarks/reports.py flips

Each job is first run on a smaller model, so that loading libraries and compiled kernels is not counted.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import workloads

import sojourn as sj
from sojourn import analysis
from sojourn.reports.page import write_report
from sojourn.solvers import api

SIZES = {"garnet": (5000, 100_000), "maze": (70, 317), "replacement": (5000, 100_000), "tandem": (70, 317)}


def build(name, size):
    matrix, rewards, states, actions, discount = getattr(workloads, name)(size)
    if name in ("maze", "tandem"):
        names = [divmod(state, size) for state in range(matrix.shape[1])]
    else:
        names = [f"machine {state * 2654435761 % 2**32:08x}" for state in range(matrix.shape[1])]
    model = sj.MDP.from_pairs(matrix, rewards, [names[state] for state in states], actions, state_names=names)
    return model, sj.Discounted(discount)


def time_report(model, criterion, path):
    """The seconds in all, and those of each solve."""
    solves, answer = [], api._answer

    def timed(*arguments):
        began = time.perf_counter()
        solution = answer(*arguments)
        solves.append(time.perf_counter() - began)
        return solution

    with patch.object(api, "_answer", timed):
        began = time.perf_counter()
        write_report(sj.explain(model, criterion), path)
        return time.perf_counter() - began, solves


def reports(names):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        for name in names:
            for size in SIZES[name]:
                model, criterion = build(name, size)
                seconds, solves = time_report(model, criterion, path)
            print(
                f"{name}: {len(model.states):,} states, {sum(solves):.2f} s in {len(solves)} solves, "
                f"{seconds - sum(solves):.2f} s beyond them, {path.stat().st_size / 1e6:.2f} MB"
            )


def flips():
    searches = {
        "discount": analysis.discount_sensitivity,
        "one action's reward": lambda *asked, **options: analysis.reward_sensitivity(*asked, action=0, **options),
    }
    for size in (40, 200):
        model, criterion = build("garnet", size)
        for name, search in searches.items():
            began = time.perf_counter()
            found = search(model, criterion, most=10_000)
            if size > 40:
                print(f"{name}: {len(found.intervals)} intervals of {size} states, {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    flips() if sys.argv[1:] == ["flips"] else reports(sys.argv[1:] or SIZES)
