"""Tiny models on which other solvers hang, or answer wrongly without a word."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import sojourn as sj

CASES = json.loads(Path(__file__).with_name("hard.json").read_text())


def answer(case, folder):
    with (folder / "model.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["state", "action", "next_state", "probability", "reward"], *case["rows"]])
    model = sj.read(folder / "model.csv", **case.get("read", {}))
    kind, settings = case["criterion"]
    return sj.solve(model, getattr(sj, kind)(**settings), **case.get("solve", {}))


@pytest.mark.parametrize("case", [case for case in CASES if "refuse" in case], ids=lambda case: case["name"])
def test_refusals(case, tmp_path):
    with pytest.raises(sj.ModelError) as refusal:
        answer(case, tmp_path)
    assert all(word in str(refusal.value) for word in case["refuse"])


@pytest.mark.parametrize("case", [case for case in CASES if "values" in case], ids=lambda case: case["name"])
def test_answers(case, tmp_path):
    try:
        solution = answer(case, tmp_path)
    except sj.NotConverged as failure:
        assert case.get("may_decline")
        for state, expected in case["values"]:
            lower, upper = failure.solution.bounds(state)
            assert lower <= expected <= upper
        return
    earned = sj.evaluate(solution.model, solution.policy, solution.criterion)
    slack = 1e-9 * np.abs(solution.values[np.isfinite(solution.values)]).max()
    for state, expected in case["values"]:
        assert solution.value(state) == pytest.approx(float(expected), rel=0, abs=slack)
        assert earned.value(state) == pytest.approx(float(expected), rel=0, abs=slack)
    for state, optimal in case.get("actions", {}).items():
        assert set(solution.optimal_actions(state)) == set(optimal)
