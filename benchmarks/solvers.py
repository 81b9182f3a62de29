"""Each solver, loaded with a workload and ready to be timed.

A function takes the workload, the task, a method's name and the absolute error allowed, and returns the call to time.
"""

import io
import json
import tarfile
import tempfile

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

STEPS = 100


def starts(workload):
    return np.searchsorted(workload.states, np.arange(workload.transitions.shape[1] + 1))


def sojourn(workload, task, method, tolerance):
    import sojourn as sj

    model = sj.MDP.from_pairs(*workload[:4])
    criteria = {"horizon": sj.FiniteHorizon(STEPS, workload.discount), "average": sj.Average()}
    criterion = criteria.get(task, sj.Discounted(workload.discount))
    return lambda: sj.solve(model, criterion, method=method).values


def quantecon(workload, task, method, tolerance):
    from quantecon.markov import DiscreteDP, backward_induction

    rows = workload.transitions
    rows = rows.toarray() if rows.nnz == rows.shape[0] * rows.shape[1] else sparse.csr_matrix(rows)
    problem = DiscreteDP(workload.rewards, rows, workload.discount, workload.states, workload.actions)
    if task == "horizon":
        return lambda: backward_induction(problem, STEPS)[0][0]
    return lambda: problem.solve(method, epsilon=tolerance, max_iter=10**7).v


def scipy(workload, task, method, tolerance):
    """For a reward process. The Krylov methods stop on a residual whose root mean square would suffice."""
    size, rewards = workload.transitions.shape[1], workload.rewards
    matrix = sparse.eye_array(size, format="csr") - workload.discount * workload.transitions
    if method == "direct":
        if matrix.nnz == size * size:
            dense = matrix.toarray()
            return lambda: np.linalg.solve(dense, rewards)
        matrix = matrix.tocsc()
        return lambda: linalg.spsolve(matrix, rewards)
    allowed = tolerance * (1 - workload.discount) * np.sqrt(size)
    return lambda: getattr(linalg, method)(matrix, rewards, rtol=0, atol=allowed)[0]


def mdpsolver(workload, task, method, tolerance):
    import mdpsolver

    first_choice, first_transition = starts(workload).tolist(), workload.transitions.indptr.tolist()

    def grouped(items, first):
        return [items[start:stop] for start, stop in zip(first, first[1:], strict=False)]  # noqa: RUF007

    model = mdpsolver.model()
    model.mdp(
        discount=workload.discount,
        rewards=grouped(workload.rewards.tolist(), first_choice),
        tranMatProbs=grouped(grouped(workload.transitions.data.tolist(), first_transition), first_choice),
        tranMatColumns=grouped(grouped(workload.transitions.indices.tolist(), first_transition), first_choice),
    )
    algorithm, _, update = method.partition("+")

    def run():
        criterion = "average" if task == "average" else "discounted"
        model.solve(algorithm=algorithm, tolerance=tolerance, update=update or "standard", criterion=criterion)
        return None if task == "average" else model.getValueVector()  # It does not report the gain.

    return run


def storm(workload, task, method, tolerance):
    import stormpy

    rows, double = workload.transitions, {"type": "double", "size": 64}
    counts = {"players": 1, "states": rows.shape[1], "initial-states": 1, "choices": rows.shape[0]}
    counts |= {"choice-actions": 0, "branches": int(rows.nnz), "branch-actions": 0, "observations": 0}
    system = {"time": "discrete", "branch-probability-type": double} | {f"#{key}": n for key, n in counts.items()}
    rewards = {"rewards": {"r": {"alias": "r", "applies-to": ["choices"], "type": double}}}
    index = {"format-version": 1, "format-revision": 0, "transition-system": system, "annotations": rewards}
    members = {
        "index.json": json.dumps(index).encode(),
        "state-to-choices.bin": starts(workload).astype("<u8").tobytes(),
        "choice-to-branches.bin": rows.indptr.astype("<u8").tobytes(),
        "branch-to-target.bin": rows.indices.astype("<u8").tobytes(),
        "branch-to-probability.bin": rows.data.tobytes(),
        "state-is-initial.bin": b"\1".ljust((rows.shape[1] + 63) // 64 * 8, b"\0"),
        "annotations/rewards/r/choices/values.bin": workload.rewards.tobytes(),
    }
    with tempfile.NamedTemporaryFile(suffix=".umb") as file:
        with tarfile.open(file.name, "w") as archive:
            for name, data in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        model = stormpy.build_model_from_umb(file.name)
    formula = "LRA" if task == "average" else f"Cdiscount={workload.discount}"
    question = stormpy.parse_properties(f"Rmax=? [{formula}]")[0]

    def run():
        result = stormpy.model_checking(model, question)
        return (result.get_value(state) for state in range(rows.shape[1]))

    return run
