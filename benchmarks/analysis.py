"""Time the analysis of large chains, and batched cohorts beside NumPy.

    python benchmarks/analysis.py cohorts
    python benchmarks/analysis.py STATES [CHAIN ...]

Each question is first asked of a smaller chain, so that loading the compiled kernels is not counted.
"""

import resource
import sys
import time
import timeit

import numpy as np
from scipy import sparse

import sojourn as sj
from sojourn import analysis

DRAWS, STEPS = 10_000, 75
WEIGHTS = np.array([1, *[2, 4] * 37, 1]) / 3
DISCOUNTED_WEIGHTS = WEIGHTS / 1.03 ** np.arange(STEPS + 1)


def sick_sicker():
    """Each draw's matrix, costs and utilities, scattered around the published parameters."""
    random = np.random.default_rng(0)
    rates = np.array([0.15, 0.5, 0.105, 0.002, 0.006, 0.02])[:, None] * random.gamma(30, 1 / 30, (6, DRAWS))
    fall_ill, recover, worsen, *dying = -np.expm1(-rates)
    matrices = np.zeros((DRAWS, 4, 4))
    matrices[:, 0, 0], matrices[:, 0, 1] = 1 - fall_ill, fall_ill
    matrices[:, 1, 0], matrices[:, 1, 1], matrices[:, 1, 2] = recover, 1 - recover - worsen, worsen
    matrices[:, 2, 2] = matrices[:, 3, 3] = 1
    matrices[:, :3] *= 1 - np.transpose(dying)[:, :, None]
    matrices[:, :3, 3] = np.transpose(dying)
    costs, utilities = np.array([[[2000, 4000, 15000, 0]], [[1, 0.75, 0.5, 0]]]) * random.beta(90, 3, (2, DRAWS, 4))
    return matrices, costs, utilities


def with_sojourn(matrices, costs, utilities):
    rewards = {"cost": costs, "qalys": utilities}
    totals = analysis.cohort(matrices, rewards, steps=STEPS, start=0, discount=1 / 1.03, timing=WEIGHTS, draws=DRAWS)
    return totals["cost"], totals["qalys"]


def numpy_draws_first(matrices, costs, utilities):
    """As one would write it. It checks nothing, and uses the two streams' common discount to total them at the end."""
    shares, years = np.tile([1.0, 0, 0, 0], (DRAWS, 1)), np.zeros((DRAWS, 4))
    for weight in DISCOUNTED_WEIGHTS:
        years += weight * shares
        shares = np.einsum("di,dij->dj", shares, matrices)
    return (years * costs).sum(axis=1), (years * utilities).sum(axis=1)


def numpy_draws_last(matrices, costs, utilities):
    """Tuned: with the draws on the last axis, NumPy's inner loops are long."""
    matrices = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    shares, years = np.zeros((2, 4, DRAWS))
    shares[0] = 1
    for weight in DISCOUNTED_WEIGHTS:
        years += weight * shares
        shares = np.einsum("id,ijd->jd", shares, matrices)
    return (years * costs.T).sum(axis=0), (years * utilities.T).sum(axis=0)


def time_cohorts():
    inputs = sick_sicker()
    for version in (with_sojourn, numpy_draws_first, numpy_draws_last):
        np.testing.assert_allclose(version(*inputs), with_sojourn(*inputs), rtol=1e-12)
        seconds = np.median(timeit.repeat(lambda version=version: version(*inputs), number=1, repeat=31))
        print(f"{version.__name__:18} {1000 * seconds:6.2f} ms")


def chain(successors, weights, **options):
    """From a row of successors for each state, and their weights."""
    size, width = successors.shape
    rows = np.broadcast_to(weights, successors.shape).ravel(), successors.ravel(), np.arange(size + 1) * width
    rewards = np.random.default_rng(1).random(size)
    return sj.MRP(sparse.csr_array(rows, shape=(size, size)), rewards, normalize=True, initial=size // 3, **options)


def scattered(size, coupling=None, **options):
    """Five random successors. With a `coupling`, only one of them, which is that rare, leads to the other half."""
    random = np.random.default_rng(0)
    successors, weights = random.integers(size, size=(size, 5)), random.random((size, 5))
    if coupling:
        successors = successors // 2 * 2 + (np.arange(size)[:, None] + [1, 0, 0, 0, 0]) % 2
        weights[:, 0] *= coupling
    return chain(successors, weights, **options)


def grid(size, drift=None, **options):
    side = round(size**0.5)
    rows, columns = np.divmod(np.arange(side * side)[:, None], side)
    successors = (rows + [0, 0, 1, -1]).clip(0, side - 1) * side + (columns + [1, -1, 0, 0]).clip(0, side - 1)  # noqa: RUF005
    return chain(successors, drift or 1 + 0.3 * np.random.default_rng(0).random(successors.shape), **options)


def line(size, **options):
    return chain(np.add.outer(np.arange(size), [-1, 1]).clip(0, size - 1), 1.0, **options)


CHAINS = {
    "random": scattered,
    "grid": grid,
    "line": line,
    "queues": lambda size: grid(size, [1, 1.3, 1, 1.1]),
    "decomposable": lambda size: scattered(size, 1e-9),
    "random, absorbing": lambda size: scattered(size, terminal=[0, 1]),
    "grid, absorbing": lambda size: grid(size, terminal=[0, 1000]),
    "line, absorbing": lambda size: line(size, terminal=[0, size - 1]),
}
DISCOUNTED = sj.Discounted(0.95)
QUESTIONS = {
    "periods": lambda model: analysis.analyze(model).periods,
    "time 100": lambda model: analysis.analyze(model).distribution(100),
    "occupancy": lambda model: analysis.analyze(model).occupancy(0.95),
    "long run": lambda model: analysis.analyze(model).long_run,
    "absorption time": lambda model: analysis.analyze(model).absorption_time,
    "variance": lambda model: analysis.risk(model, None, DISCOUNTED).variances,
    "cvar": lambda model: analysis.risk(model, None, DISCOUNTED).cvar(0.05),
    "simulate": lambda model: analysis.simulate(model, None, DISCOUNTED),
    "best trace": lambda model: analysis.best_trace(model, 100),
}


def time_chains(size, names):
    print(f"{'seconds':18}", *(f"{question:>9}" for question in QUESTIONS))
    for name in names or CHAINS:
        smaller, model = CHAINS[name](30_000), CHAINS[name](size)
        print(f"{name:18}", end="")
        for question, ask in QUESTIONS.items():
            ask(smaller)
            began = time.perf_counter()
            ask(model)
            print(f" {time.perf_counter() - began:{max(len(question), 9)}.2f}", end="", flush=True)
        print()
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:] in ([], ["cohorts"]):
        time_cohorts()
    else:
        time_chains(int(float(sys.argv[1])), sys.argv[2:])
