import dataclasses
import itertools
from collections import namedtuple
from fractions import Fraction

import numpy as np
import pytest

import sojourn as sj
from sojourn.model import functions
from sojourn.model.functions import compiled, interpreted

GOAL = 10
MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]
Machine = namedtuple("Machine", "age broken")
Spent = namedtuple("Spent", "cost hours")


def bet(capital, stake):
    yield 0.4, capital + stake, capital + stake == GOAL
    yield 0.6, capital - stake, 0


def stakes(capital):
    return range(1, min(capital, GOAL - capital) + 1)


def inside(coordinate):
    return min(max(coordinate, 0), 11)


def slide(cell, heading):
    for direction in range(4):
        across, down = MOVES[direction]
        yield 0.7 if direction == heading else 0.1, (inside(cell[0] + across), inside(cell[1] + down)), -1 - direction


def maintain(machine, action):
    if action == "replace":
        yield 1.0, Machine(0, False), Spent(5.0, 2.0)
    else:
        yield 0.9, Machine(machine.age + 1, machine.broken), Spent(1.0, 0.0)
        yield 0.1, Machine(machine.age + 1, True), Spent(2.0, 1.0)


def drift(state, push):
    level, (phase, flag) = state
    return [(1.0, (min(level + 0.5, 2.0), ((phase + push[0]) % 3, not flag)), level), (0.0, (-9.0, (9, flag)), 0.0)]


def test_bold_play_has_its_known_value():
    model = sj.MDP.from_function(bet, start=[5], actions=stakes, terminal=(0, np.int64(GOAL)))
    assert sorted(model.states) == list(range(11))
    assert model.actions_in(8) == (1, 2)
    assert model.start()[model.index(5)] == 1
    assert sj.solve(model, sj.Total()).value(5) == pytest.approx(0.4)


def test_a_reward_process_with_exact_fractions_and_dataclass_states():
    @dataclasses.dataclass(frozen=True)
    class Run:
        heads: int

    def flip(run):
        return [(Fraction(1, 2), Run(run.heads + 1), 1), (Fraction(1, 2), Run(0), 1)]

    model = sj.MRP.from_function(flip, Run(0), labels={"won": lambda run: run.heads == 3}, terminal="won")
    assert isinstance(model, sj.MRP)
    assert model.terminal == (Run(3),)
    assert sj.solve(model, sj.Total()).value(Run(0)) == pytest.approx(14)


@pytest.mark.parametrize(
    ("start", "chances"), [((0, 0), [1, 0]), ([(0, 0), (3, 3)], [0.5, 0.5]), ({(0, 0): 0.2, (3, 3): 0.8}, [0.2, 0.8])]
)
def test_starts(start, chances):
    assert sj.MDP.from_function(slide, start, range(4)).initial[:2].tolist() == chances


def test_named_rewards_become_streams():
    def step(state):
        yield 0.5, 1, {"cost": 2, "hours": 1}
        yield 0.25, 1, {"cost": 4}
        yield 0.25, 0, 0

    model = sj.MRP.from_function(step, 0, terminal=1)
    assert {name: stream.expected[0] for name, stream in model.rewards.items()} == {"cost": 2, "hours": 0.5}
    assert model.stream().is_cost


def test_numpy_numbers_become_plain_labels():
    model = sj.MDP.from_function(lambda s, a: [(1, (np.minimum(s[0] + a, 2),), 0)], [(0,)], np.arange(2))
    assert repr((model.states, model.actions)) == "(((0,), (1,), (2,)), (0, 1))"


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (lambda s, a: [(0.5, 0, 1)], {}, "state 0, action 'go': the probabilities sum to 0.5"),
        (lambda s, a: (1.0, 0, 1), {}, r"step\(0, 'go'\) must yield \(probability, next_state, reward\)"),
        (lambda s, a: [(1.0, [0], 1)], {}, "hashable"),
        (lambda s, a: [(1.0, 0, "much")], {}, "a reward is a number"),
        (lambda s, a: None, {}, "returned None"),
        (lambda s, a: [(1.0, "scrapped", 0)], {"terminal": ["scraped"]}, "Did you mean 'scrapped'"),
        (lambda s, a: [(1.0, s + 1, 0)], {"max_states": 50}, "limit of 50 states, at the state 50"),
        (lambda s, a: [(1.0, s + 1, 0)], {"max_transitions": 50}, "raise max_transitions"),
        (lambda s, a: [(1.0, 0, 0)], {"max_states": 0}, "positive"),
        (lambda s, a: [(1.0, f"{s}{'x' * 100}", 0)], {"compiled": False}, "A state has grown"),
        (lambda s, a: [(1.0, "text", 0)], {"compiled": True}, "Numba cannot"),
    ],
)
def test_faults_are_named(step, options, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.MDP.from_function(step, 0, ["go"], **options)


def test_a_state_without_actions_must_be_terminal():
    with pytest.raises(sj.ModelError, match="state 10 has no actions"):
        sj.MDP.from_function(bet, 5, stakes, terminal=[0])


def test_an_endless_call_is_stopped(monkeypatch):
    monkeypatch.setattr(interpreted, "MOST_OUTCOMES", 2000)
    with pytest.raises(sj.ModelError, match="more than 2,000 outcomes"):
        sj.MRP.from_function(lambda s: ((0.5**k, k, 0) for k in itertools.count(1)), 0)


@pytest.mark.parametrize(
    ("step", "start", "actions", "terminal"),
    [
        (slide, [(0, 0), (5, 5)], range(4), [(11, 11), lambda cell: cell == (9, 2)]),
        (maintain, Machine(0, False), lambda m: ["keep", "replace"] if m.age < 40 else ["replace"], ()),
        (drift, (0.0, (0, True)), [(-1, 0), (-2, 0)], ()),
    ],
)
def test_compiled_exploration_gives_the_same_model(step, start, actions, terminal, monkeypatch):
    monkeypatch.setattr(compiled, "_FIRST_SIZE", 1)  # Every array must grow.
    plain, fast = (sj.MDP.from_function(step, start, actions, terminal=terminal, compiled=way) for way in (False, True))
    assert repr((fast.states, fast.actions, fast.terminal)) == repr((plain.states, plain.actions, plain.terminal))
    np.testing.assert_equal((*fast.dynamics, fast.choice_actions), (*plain.dynamics, plain.choice_actions))
    assert fast.rewards.keys() == plain.rewards.keys()
    for name, stream in plain.rewards.items():
        np.testing.assert_array_equal(fast.rewards[name].expected, stream.expected)


def test_the_limit_holds_when_compiled():
    with pytest.raises(sj.ModelError, match="limit of 100,000 states"):
        sj.MRP.from_function(lambda s: [(1.0, s + 1, 0.0)], 0, compiled=True, max_states=100_000)


def test_an_index_out_of_range_raises_the_users_own_error():
    prices = np.ones(50)

    def step(state):
        yield 1.0, state + 1, prices[state]

    with pytest.raises(IndexError, match=r"index 50(.|\n)*step\(50\)"):
        sj.MRP.from_function(step, 0, compiled=True)


@pytest.mark.parametrize("rare", [lambda s: s * 2**62, lambda s: 2 ** (776 - s), lambda s: 1 << (s - 700)])
def test_whole_numbers_that_differ_in_one_state_are_noticed(rare):
    with pytest.raises(sj.ModelError, match="overflowed 64 bits"):
        sj.MRP.from_function(lambda s: [(1.0, (s + 1) % 5000, rare(s) if s == 777 else 0)], 0, compiled=True)


def test_overflow_in_compiled_code_falls_back_to_python(monkeypatch, caplog):
    monkeypatch.setattr(functions, "COMPILED_FROM", 5)
    model = sj.MRP.from_function(lambda s: [(1.0, (s + 1) % 90, float(3**s))], 0)
    assert model.stream().expected[89] == float(3**89)
    assert "overflowed" in caplog.text
