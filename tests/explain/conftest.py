from pathlib import Path

import numpy as np
import pytest

import sojourn as sj


@pytest.fixture
def machine_file():
    return Path(__file__).parents[2] / "examples" / "machine.csv"


@pytest.fixture
def machine(machine_file):
    return sj.read(machine_file)


@pytest.fixture
def awkward():
    """Its states and actions have names that a page, a plot, a terminal, Graphviz or a spreadsheet could act on."""
    states = ["<script>", "=1+1", "$x$", 'a"b', "</script><img src=x>", "[b]\\N&lt;", "_$\\frac$"]
    rng = np.random.default_rng(3)
    transitions = np.eye(7)[rng.integers(7, size=(2, 7))]
    rewards = {"reward": rng.normal(size=(7, 2)), "<i>$y$": rng.normal(size=(7, 2))}
    return sj.MDP(transitions, rewards, states=states, actions=["=$a$", '<b>"'])
