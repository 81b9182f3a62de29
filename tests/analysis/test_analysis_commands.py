import json

import polars as pl
import pytest


@pytest.fixture
def ruin(tmp_path):
    path = tmp_path / "ruin.csv"
    path.write_text("state,next_state,probability,cost\n1,0,0.5,1\n1,2,0.5,1\n2,1,0.5,1\n2,3,0.5,1\n")
    return path, "--terminal", 0, "--terminal", 3


def test_classes_and_absorption(cli, ruin, tmp_path):
    found = json.loads(cli("analyze", *ruin, "--start", 1, "--time", 1, "--json").output)
    chances = {each["states"][0]: each["probability"] for each in found["classes"]}
    assert chances == pytest.approx({0: 2 / 3, 3: 1 / 3})
    assert dict(zip(found["states"], found["time 1"], strict=True)) == {0: 0.5, 1: 0, 2: 0.5, 3: 0}
    assert "share of class" in cli("analyze", *ruin, "-o", tmp_path / "states.csv").output
    saved = pl.read_csv(tmp_path / "states.csv").sort("state")
    assert saved["steps to a class"].to_list() == pytest.approx([0, 2, 2, 0])
    assert saved["class"].null_count() == 2


def test_risk_of_a_cost(cli, ruin):
    found = json.loads(
        cli("analyze", *ruin, "--start", "1=0.3", "--start", "2=0.7", "--total", "--tail", 0.25, "--json").output
    )
    assert found["return"]["standard deviation"]["value"] == pytest.approx(2**0.5)
    assert found["return"]["mean of the worst 25%"]["value"] == pytest.approx(4)


def test_traces(cli):
    assert "Probability 0.01, return 4.5." in cli("analyze", "workday", "--best", "--steps", 2).output
    assert "Probability 0." in cli("analyze", "workday", "--trace", "Teach", "--trace", "Teach").output
    shown = cli("analyze", "recycling-robot", "--trace", "low", "--trace", "high", "--action", "search", "--json")
    assert json.loads(shown.output)["total"] == -3


def test_simulate(cli, tmp_path):
    arguments = "simulate", "golf", "--policy", "uniform", "--total", "--runs", 500
    found = json.loads(cli(*arguments, "--json", "-o", tmp_path / "runs.csv").output)
    runs = pl.read_csv(tmp_path / "runs.csv")
    assert found["return"]["mean"]["value"] == pytest.approx(runs["return"].mean()) == -runs["steps"].mean()
    assert cli(*arguments).output == cli(*arguments).output != cli(*arguments, "--seed", 1).output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "workday"], "Say what to compute"),
        (["simulate", "workday", "--total"], "may never end"),
        (["simulate", "workday", "--steps", 3, "--tail", 5], "--tail must"),
        (["analyze", "golf"], "give a policy"),
        (["analyze", "workday", "--start", "Pubb"], "Did you mean 'Pub'"),
        (["analyze", "workday", "--best"], "need --steps"),
        (["analyze", "workday", "--time", -1], "whole number"),
    ],
)
def test_bad_input(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 1 and message in outcome.errors


@pytest.mark.parametrize("command", ["analyze", "simulate"])
def test_the_input_is_never_overwritten(cli, ruin, command):
    assert "would overwrite" in cli(command, *ruin, "--total", "--start", 1, "-o", ruin[0]).errors
