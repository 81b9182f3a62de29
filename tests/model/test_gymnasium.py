import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sojourn as sj


def make(name, **options):
    """The newest version of an environment."""
    return gymnasium.make(f"{name}-v{gymnasium.envs.registration.find_highest_version(None, name)}", **options)


def returns(env, act, episodes):
    env.reset(seed=0)
    totals = np.zeros(episodes)
    for episode in range(episodes):
        (observation, _), time, over = env.reset(), 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation, time))
            totals[episode] += reward
            time, over = time + 1, terminated or truncated
    return totals


def assert_earned(totals, value):
    assert abs(totals.mean() - value) <= 4 * totals.std() / np.sqrt(len(totals)) + 1e-9


@pytest.mark.parametrize(
    ("name", "value", "episodes"),
    [("FrozenLake", 14 / 17, 1000), ("FrozenLake8x8", 1, 30), ("CliffWalking", -13, 1), ("Taxi", 7.93, 1000)],
)
def test_published_values_are_earned_in_the_real_environment(name, value, episodes):
    model = sj.MDP.from_gymnasium(make(name))
    solution = sj.solve(model, sj.Discounted(1))
    assert model.initial @ solution.values == pytest.approx(value, rel=1e-6)
    env = make(name, max_episode_steps=10**6)
    assert_earned(returns(env, lambda observation, _: solution.policy[observation], episodes), value)


@pytest.mark.parametrize(("name", "value"), [("FrozenLake", 0.7442), ("FrozenLake8x8", 0.9132)])
def test_time_limits(name, value):
    model = sj.MDP.from_gymnasium(make(name), time_limit=True)
    solution = sj.solve(model, sj.Total())
    assert solution.value((0, 0)) == pytest.approx(value, abs=5e-5)
    assert_earned(returns(make(name), lambda *state: solution.policy[state], 400), value)


def test_holes_and_the_goal_are_terminal():
    model = sj.MDP.from_gymnasium("FrozenLake-v1")
    assert (model.states, model.terminal) == (tuple(range(16)), (5, 7, 11, 12, 15))


def test_a_state_that_only_some_steps_end_in_stays_open():
    class Table:
        P = ([[(0.5, 0, 1.0, False), (0.5, 0, 1.0, True)]],)

    model = sj.MDP.from_gymnasium(Table())
    assert (model.states, model.initial) == ((0, "terminated"), None)
    assert sj.solve(model, sj.Total()).value(0) == pytest.approx(2)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (lambda: make("CartPole"), {}, "no table"),
        (lambda: "FrozenLak-v1", {}, "FrozenLake"),
        (lambda: gymnasium.wrappers.TransformReward(make("FrozenLake"), abs), {}, "TransformReward"),
        (lambda: make("Taxi", fickle_passenger=True), {}, "fickle"),
        (lambda: make("CliffWalking"), {"time_limit": True}, "number of steps"),
    ],
)
def test_what_the_table_does_not_describe_is_refused(env, options, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.MDP.from_gymnasium(env(), **options)


@pytest.fixture
def machine():
    return sj.MDP.from_pairs(
        [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]],
        {"cost": [1.0, 4.0, 5.0]},
        ["new", "worn", "worn"],
        ["run", "run", "sell"],
        state_names=["new", "worn", "gone"],
        terminal="gone",
    )


def test_every_kind_of_model_passes_gymnasiums_checker(machine):
    chains = [sj.MRP([[0.5, 0.5], [1, 0]], [1, 2]), sj.MRP([[1.0]]), sj.MRP([[1.0]], terminal=0)]
    for model in [machine, sj.MDP.from_gymnasium(make("Taxi")), *chains]:
        with warnings.catch_warnings(action="error"):
            check_env(model.to_gymnasium())
    check_env(machine.to_gymnasium(max_steps=5))


def test_a_policy_earns_its_value_with_costs_negated(machine):
    solution = sj.solve(machine, sj.Total())

    def act(observation, _):
        return machine.actions.index(solution.action(machine.states[observation]))

    assert_earned(returns(machine.to_gymnasium(start="new"), act, 2000), -7)


def test_masks_missing_actions_and_truncation(machine):
    env = copy.deepcopy(machine.to_gymnasium(max_steps=1))
    observation, info = env.reset(seed=1, options={"state": "new"})
    assert (observation, info["action_mask"].tolist()) == (0, [1, 0])
    assert env.step(1)[1:4] == (-1, False, True)
    with pytest.raises(sj.ModelError, match="from 0 to 1"):
        env.step(2)


def test_there_and_back(machine):
    model = sj.MDP.from_gymnasium(machine.to_gymnasium())
    assert sj.solve(model, sj.Total()).values == pytest.approx([-7, -5, 0])
