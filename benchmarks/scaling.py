"""Time and memory of every criterion at 100,000 and a million states: scaling.py [SHAPE or CRITERION ...]"""

import math
import signal
import sys
import time
import tracemalloc

import numpy as np
import workloads

import sojourn as sj

PATIENCE = 20  # Seconds.
SHAPES = {
    "random": lambda size: workloads.garnet(size, actions=3, branching=3),
    "queues": lambda size: workloads.tandem(math.isqrt(size)),
    "maze": lambda size: workloads.maze(math.isqrt(size)),
    "line": lambda size: workloads.corridor(size),
}


def questions(workload):
    """Each criterion with its options, and the terminal states that it needs."""
    size = workload.transitions.shape[1]
    best = int(workload.states[np.argmax(workload.rewards)])
    scattered = np.random.default_rng(0).random(size)
    goal, traps = scattered < 1e-4, scattered > 1 - 1e-3
    goal[best], traps[best] = True, False
    return {
        "discounted": (sj.Discounted(0.999), {}, ()),
        "horizon": (sj.FiniteHorizon(100), {}, ()),
        "total": (sj.Total(), {"reward": -1}, goal),
        "until": (sj.Total(until=best), {"reward": 1, "minimize": True}, ()),
        "reach": (sj.Reach(goal, avoid=traps), {}, ()),
        "average": (sj.Average(), {}, ()),
    }


def give_up(*_):
    raise TimeoutError


def measure(workload, name):
    criterion, options, terminal = questions(workload)[name]
    model = sj.MDP.from_pairs(*workload[:4], terminal=terminal)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    tracemalloc.start()
    start = time.perf_counter()
    try:
        sj.solve(model, criterion, **options)
        return f"{time.perf_counter() - start:8.2f} s {tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB"
    except (TimeoutError, sj.NotConverged) as error:
        return f"{type(error).__name__:>20}"
    finally:
        signal.alarm(0)
        tracemalloc.stop()


def main():
    chosen = set(sys.argv[1:])
    for shape in [shape for shape in SHAPES if shape in chosen] or SHAPES:
        warm_up, small, large = (SHAPES[shape](size) for size in (10_000, 100_000, 1_000_000))
        names = list(questions(warm_up))
        for name in [name for name in names if name in chosen] or names:
            measure(warm_up, name)
            print(f"{shape:8}{name:12}{measure(small, name)}   {measure(large, name)}", flush=True)


if __name__ == "__main__":
    main()
