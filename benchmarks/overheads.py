"""Fixed costs and limits of the solver: overheads.py [start | small | compile | bandwidth | memory ...]"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import workloads
from scipy import sparse

import sojourn as sj
from sojourn._jit import kernel
from sojourn._parallel import blocks, run_all
from sojourn.solvers.bellman import Equations

HERE = Path(__file__).parent


def fastest(call, repeat=7, number=1):
    return min(timeit.repeat(call, repeat=repeat, number=number)) / number


def run(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, cwd=HERE, check=True, capture_output=True, text=True)


def start():
    """The README's example as a whole process with no cache, beside a warm two-state script of QuantEcon's."""
    script = (
        "from quantecon.markov import DiscreteDP; DiscreteDP([[5, 10], [-1, 0]], [[[.5, .5], [0, 1]]] * 2, .95).solve()"
    )
    command = Path(sys.executable).with_name("sojourn"), "solve", "../examples/machine.csv", "--discount", "0.95"
    with tempfile.TemporaryDirectory() as empty:
        ours = fastest(lambda: run(*command, NUMBA_CACHE_DIR=empty), 3)
    theirs = fastest(lambda: run(sys.executable, "-c", script), 4)
    print(f"start: {ours:.2f} s, QuantEcon {theirs:.2f} s, ratio {ours / theirs:.2f}")


def small():
    """A loop over a thousand different models of ten states and three actions."""
    from quantecon.markov import DiscreteDP

    rng = np.random.default_rng(0)
    arrays = [(rng.dirichlet(np.ones(10), (10, 3)), rng.random((10, 3))) for _ in range(1000)]
    models, problems = [sj.MDP(p, r) for p, r in arrays], [DiscreteDP(r, p, 0.95) for p, r in arrays]
    ours = fastest(lambda: [sj.solve(model, sj.Discounted(0.95)) for model in models]) * 1e3
    theirs = {
        method: fastest(lambda method=method: [problem.solve(method) for problem in problems]) * 1e3
        for method in ("pi", "mpi")
    }
    print(
        f"small: {ours:.0f} µs a solve, QuantEcon " + ", ".join(f"{us:.0f} µs ({name})" for name, us in theirs.items())
    )


def compile_time():
    """The first large solve of each workload with an empty cache, and the first of a later process."""
    for name in ("garnet", "tandem", "maze"):
        script = (
            f"import time, workloads, sojourn as sj; w = workloads.{name}(); model = sj.MDP.from_pairs(*w[:4]); "
            "t = time.perf_counter(); sj.solve(model, sj.Discounted(w.discount)); print(time.perf_counter() - t)"
        )
        with tempfile.TemporaryDirectory() as empty:
            cold, warm = (run(sys.executable, "-c", script, NUMBA_CACHE_DIR=empty) for _ in range(2))
        assert "compiling" in cold.stderr and not warm.stderr
        print(f"compile: {name} {float(cold.stdout):.1f} s at first, {float(warm.stdout):.1f} s in a later process")


@kernel(reorder=True)
def _add_up(numbers):
    total = 0.0
    for at in range(len(numbers)):
        total += numbers[at]
    return total


def bandwidth():
    """One full sweep, with nothing skipped, beside adding up a large array on all cores."""
    numbers = np.ones(50_000_000)
    pieces = [numbers[begin:end] for begin, end in blocks(0, len(numbers), len(numbers))]
    streaming = numbers.nbytes / fastest(lambda: run_all(_add_up, pieces))
    for name in ("dense", "inventory", "savings"):
        model = sj.MDP.from_pairs(*workloads.STANDARD[name]()[:4])
        equations = Equations(model.dynamics, model.stream().expected, 0.99)
        arrays = np.zeros(equations.size), np.zeros(equations.size), equations.first_choices()
        moved = sum(array.nbytes for array in (*model.dynamics, equations.rewards, *arrays))
        rate = moved / fastest(lambda equations=equations, arrays=arrays: equations.back_up(*arrays), 15)
        print(f"bandwidth: {name} {rate / 1e9:.1f} of {streaming / 1e9:.1f} GB/s, {rate / streaming:.0%}")


def memory():
    """Ten million states, four actions and five random successors. The peak is that of the whole process."""
    size, rng = 10**7, np.random.default_rng(0)
    successors, probabilities = rng.integers(size, size=20 * size, dtype=np.int32), np.full(20 * size, 0.2)
    rows = sparse.csr_array(
        (probabilities, successors, np.arange(0, 20 * size + 1, 5, np.int32)), shape=(4 * size, size)
    )
    states, actions = np.divmod(np.arange(4 * size, dtype=np.int32), np.int32(4))
    model = sj.MDP.from_pairs(rows, rng.random(4 * size), states, actions, copy=False)
    del states, actions, rows
    arrays = sum(array.nbytes for array in (*model.dynamics, model.choice_actions, model.stream().expected))
    building = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    seconds = time.perf_counter()
    sj.solve(model, sj.Discounted(0.99))
    seconds = time.perf_counter() - seconds
    solving = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    print(
        f"memory: arrays {arrays / 1e9:.2f} GB, peak {building / arrays:.2f} times that to build "
        f"and {solving / arrays:.2f} to solve, in {seconds:.0f} s"
    )


if __name__ == "__main__":
    parts = {"memory": memory, "start": start, "small": small, "compile": compile_time, "bandwidth": bandwidth}
    for part in sys.argv[1:] or parts:
        parts[part]()
