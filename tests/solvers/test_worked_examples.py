"""The figures of the lectures, from the built-in problems and from their files."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import sojourn as sj

EXAMPLES = Path(__file__).parents[2] / "examples"
RUST = Path(__file__).parents[3] / "shared/acceptance/files/rust_bus"


@pytest.fixture(params=["built in", "file"])
def load(request):
    return lambda name: sj.read(EXAMPLES / f"{name}.csv") if request.param == "file" else sj.problems.BUILT_IN[name]()


def test_workday(load):
    model = load("workday")
    assert model.states == ("Teach", "Office Hour", "Make Lecture Slides", "Fix Lecture Errors", "Pub")
    assert sj.solve(model, sj.FiniteHorizon(1)).values == approx([-0.04, -0.16, 0.55, -0.37, -0.95])
    two_steps = sj.solve(model, sj.FiniteHorizon(2, discount=0.9))
    assert (two_steps.value("Teach"), two_steps.value("Teach", time=1)) == approx((-0.1201, -0.04))
    assert sj.solve(model, sj.Discounted(0.9)).values == approx([-4.9425, -5.2479, -4.8110, -5.6516, -7.3412], abs=5e-5)
    assert sj.solve(model, sj.Discounted(0.5)).values == approx([-0.3115, -0.4837, 0.0833, -0.8242, -1.7556], abs=5e-5)


def test_workday_with_the_expected_rewards_as_printed():
    """The slide has other rewards than those before it, and prints -2.61 as -2.16."""
    model = sj.MRP(sj.problems.workday().matrix(), [-0.04, -0.95, 0.55, -0.37, -0.14])
    assert sj.solve(model, sj.Discounted(0.5)).values == approx([-0.31, -1.10, 0.16, -0.75, -0.28], abs=5e-3)
    assert sj.solve(model, sj.Discounted(0.9)).values == approx([-2.10, -2.79, -1.64, -2.61, -1.73], abs=5e-3)


def test_gridworld(load):
    model = load("gridworld")
    cells = [model.index(str(cell)) for cell in np.ndindex(5, 5)]
    wandering = sj.evaluate(model, sj.Policy.uniform(model), sj.Discounted(0.9))
    assert wandering.values[cells].reshape(5, 5).round(1).tolist() == [
        [3.3, 8.8, 4.4, 5.3, 1.5],
        [1.5, 3.0, 2.3, 1.9, 0.5],
        [0.1, 0.7, 0.7, 0.4, -0.4],
        [-1.0, -0.4, -0.4, -0.6, -1.2],
        [-1.9, -1.3, -1.2, -1.4, -2.0],
    ]
    best = sj.solve(model, sj.Discounted(0.9))
    assert best.values[cells].reshape(5, 5).round(1).tolist() == [
        [22.0, 24.4, 22.0, 19.4, 17.5],
        [19.8, 22.0, 19.8, 17.8, 16.0],
        [17.8, 19.8, 17.8, 16.0, 14.4],
        [16.0, 17.8, 16.0, 14.4, 13.0],
        [14.4, 16.0, 14.4, 13.0, 11.7],
    ]
    assert best.value("(0, 1)") == approx(10 / (1 - 0.9**5), rel=1e-14)
    assert set(best.optimal_actions("(4, 0)")) == {"up", "right"}


def test_recycling_robot(load):
    model = load("recycling-robot")
    assert (model.actions_in("high"), model.actions_in("low")) == (("search", "wait"), ("search", "wait", "recharge"))
    solution = sj.solve(model, sj.Discounted(0.9))
    high = 2 / (1 - 0.9 * (0.8 + 0.2 * 0.9))
    assert solution.policy == {"high": "search", "low": "recharge"}
    assert solution.values == approx([high, 0.9 * high], rel=1e-14)
    searching = 0.4 * (2 + 0.81 * high) + 0.6 * (-3 + 0.9 * high)
    assert solution.action_values("low") == approx(
        {"search": searching, "wait": 1 + 0.81 * high, "recharge": 0.9 * high}
    )


def test_the_robots_table_follows_its_parameters():
    model = sj.problems.recycling_robot(alpha=0.25, beta=0.75, search=8, wait=5)
    assert model.transitions("high", "search") == {"high": 0.25, "low": 0.75}
    assert model.transitions("low", "search") == {"high": 0.25, "low": 0.75}
    assert model.stream().expected.tolist() == [8, 5, 0.75 * 8 - 0.25 * 3, 5, 0]


@pytest.mark.skipif(not RUST.exists(), reason="needs the files of ruspy")
def test_rusts_bus_engines():
    keep, costs, published = (np.loadtxt(RUST / f"{name}.txt") for name in ("trans_mat", "myop_cost", "fixp"))
    model = sj.MDP([keep, np.tile(keep[0], (len(keep), 1))], {"cost": costs})
    smooth = sj.solve(model, sj.Discounted(0.9999, temperature=1))
    assert -keep @ smooth.values == approx(published, rel=1e-9)
    assert sj.evaluate(model, smooth.policy, smooth.criterion).values == approx(smooth.values, rel=1e-9)
    assert sj.solve(model, sj.Discounted(0.9999)).value(0) == approx(1775.075468, abs=1e-6)
