import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import sojourn as sj

MACHINE = Path(__file__).parents[2] / "examples/machine.csv"


@pytest.mark.parametrize(
    ("options", "criterion", "arguments"),
    [
        ("--discount 0.95", sj.Discounted(0.95), {}),
        ("--discount 0.9 --temperature 5", sj.Discounted(0.9, temperature=5), {}),
        ("--steps 4 --discount 0.9 --payoff new=50", sj.FiniteHorizon(4, 0.9, {"new": 50}), {}),
        ("--average --minimize", sj.Average(), {"minimize": True}),
        ("--total", sj.Total(), {}),
        ("--until broken --reward 1 --minimize", sj.Total("broken"), {"reward": 1, "minimize": True}),
        ("--reach broken --avoid worn --within 5", sj.Reach("broken", "worn", 5), {}),
    ],
)
def test_solve_agrees_with_python(cli, options, criterion, arguments):
    expected = sj.solve(sj.read(MACHINE), criterion, **arguments)
    printed = json.loads(cli("solve", MACHINE, *options.split(), "--json").output)
    assert np.array(printed["values"], float) == approx(expected.values)
    assert printed["actions"] == list(expected.policy.at(0).values())
    assert str(expected.action("worn")) in cli("solve", MACHINE, *options.split(), "--state", "worn").output


@pytest.mark.parametrize("options", ["--discount 0.9", "--steps 5", "--discount 0.9 --temperature 20"])
def test_a_saved_solution_is_a_policy(cli, tmp_path, options):
    best = json.loads(cli("solve", MACHINE, *options.split(), "--json", "-o", tmp_path / "best.csv").output)
    earned = json.loads(cli("evaluate", MACHINE, "--policy", tmp_path / "best.csv", *options.split(), "--json").output)
    assert earned["values"] == approx(best["values"])


def test_a_large_model_is_summarized(cli, tmp_path):
    sj.write(sj.MRP(np.eye(60), np.arange(60)), tmp_path / "large.csv")
    output = cli("solve", tmp_path / "large.csv", "--discount", 0.5).output
    assert "50 more states. Values run from 0 to 118" in output


def test_check_says_what_was_read(cli):
    assert json.loads(cli("check", MACHINE, "--json").output)["actions"] == ["run", "repair", "replace"]
    assert cli("check", "workday").output.startswith("A valid MRP with 5 states")


def test_names_cannot_steer_the_terminal(cli, tmp_path):
    sj.write(sj.MRP([[1]], 1, states=["[red]a\x1b[2Jb"]), tmp_path / "model.csv")
    assert "[red]a\\x1b[2Jb" in cli("solve", tmp_path / "model.csv", "--average").output


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("solve model.csv", 1, "Say what to compute"),
        ("solve model.csv --discount 1.1", 1, "from 0 to 1"),
        ("solve model.csv --discount 0.9 --average", 1, "--discount does not go with --average"),
        ("solve modle.csv --average", 1, "Did you mean 'model.csv'"),
        ("solve model.csv --average -o model.csv", 1, "overwrite"),
        ("solve model.csv --average -o nowhere/out.csv", 1, "nowhere/out.csv: No such file"),
        ("solve model.csv --steps 2 --payoff new=x", 1, "must be a number"),
        ("solve model.csv --discount 0.9 --tol 1e-300", 3, "misses the relative tolerance"),
        ("evaluate model.csv --average", 1, "--policy"),
        ("check typo.csv", 1, "line 5, state 'used', action 'run', next state 'wron'"),
    ],
)
def test_failures_name_their_cause(cli, tmp_path, monkeypatch, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MACHINE, "model.csv")
    Path("typo.csv").write_text(MACHINE.read_text().replace("used,run,worn", "used,run,wron"))
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.output) == (status, "")
    assert words in outcome.errors
    assert Path("model.csv").read_text() == MACHINE.read_text()
