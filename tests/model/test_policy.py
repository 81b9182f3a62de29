import numpy as np
import pytest

import sojourn as sj


@pytest.fixture
def machine():
    rows = [[0.5, 0.5, 0], [0, 0.75, 0.25], [1, 0, 0]]
    names = {"state_names": ["new", "worn", "scrap"], "terminal": "scrap"}
    return sj.MDP.from_pairs(rows, [10, 4, -6], [0, 1, 1], ["run", "run", "repair"], **names)


@pytest.mark.parametrize(
    "rule",
    [
        {"worn": "repair"},
        {"worn": {"repair": 1, "run": 0}},
        ["run", "repair", None],
        np.array([[1, 0], [0, 1], [0, 0]]),
        lambda state: "repair" if state == "worn" else "run",
    ],
)
def test_ways_to_write_a_policy(machine, rule):
    assert sj.Policy(machine, rule) == {"new": "run", "worn": "repair", "scrap": None}


def test_a_random_policy_gives_the_mixed_reward_process(machine):
    policy = sj.Policy.uniform(machine)
    assert policy["worn"] == {"run": 0.5, "repair": 0.5}
    chain = machine.under(policy)
    assert isinstance(chain, sj.MRP)
    assert chain.matrix().toarray().tolist() == [[0.5, 0.5, 0], [0.5, 0.375, 0.125], [0, 0, 1]]
    assert chain.stream().expected.tolist() == [10, -1, 0]
    assert chain.stream().per_transition.tolist() == [10, 10, 4, 4, -6, 0]


def test_a_policy_carries_over_to_another_model_by_name(machine):
    other = sj.MDP.from_pairs(np.eye(2)[[0, 1, 1]], 0, ["worn", "worn", "new"], ["repair", "run", "run"])
    assert sj.Policy(other, sj.Policy(machine, {"worn": "run"})) == {"worn": "run", "new": "run"}


def test_a_timed_policy_has_a_rule_for_each_time(machine):
    policy = sj.TimedPolicy(machine, [{"worn": "repair"}, {"worn": "run"}])
    assert [rule["worn"] for rule in policy] == ["repair", "run"]
    with pytest.raises(sj.ModelError, match="none for time 2"):
        policy.at(2)
    with pytest.raises(sj.ModelError, match="FiniteHorizon"):
        machine.under(policy)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({}, "'worn' is given no action. Choose from 'run', 'repair'"),
        ({"worn": "repiar"}, "no action 'repiar' in state 'worn'. Did you mean 'repair'"),
        ({"wron": "run"}, "Did you mean 'worn'"),
        ({"new": "repair", "worn": "run"}, "'new' is given the action 'repair'"),
        ({"worn": {"run": 0.5, "repair": 0.4}}, "sum to 0.9"),
        ({"worn": {"run": -0.5, "repair": 1.5}}, "probability -0.5"),
        (["run"], "each of the 3 states"),
    ],
)
def test_bad_policies_are_named(machine, rule, words):
    with pytest.raises(sj.ModelError, match=words):
        sj.Policy(machine, rule)
