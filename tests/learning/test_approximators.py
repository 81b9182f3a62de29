import numpy as np
import pytest

import sojourn as sj
from sojourn import agents, problems
from sojourn._random import new_stream
from sojourn.learning.approximators.base import Store
from sojourn.problems.environment import Space

SQUARE = Space((0.0, -1.0), (1.0, 1.0))
SMOOTH = [agents.Aggregation(5), agents.Tiles(4, 4), agents.Fourier(3), agents.LinearFeatures(), agents.Network(8)]


def prepared(approximator, point):
    fitted = approximator.fitted(SQUARE, 2)
    size, code = fitted.size(), np.zeros(fitted.width())
    fitted.encode(np.array(point), code)
    store = Store(*np.zeros((3, size)), np.zeros(size + 1, np.int64), np.zeros(fitted.scratch()))
    return fitted, store, code


@pytest.mark.parametrize("approximator", [*SMOOTH, agents.Network(5, squash=True)], ids=repr)
def test_gradients_match_finite_differences(approximator):
    fitted, store, code = prepared(approximator, [0.3, 0.6])
    store.weights[:] = np.random.default_rng(0).uniform(-0.5, 0.5, fitted.size())
    gradient, differences, base = np.zeros(fitted.size()), [], fitted.value(store, code, 1)
    fitted.add_gradient(store, code, 1, 1.0, gradient)
    for index in range(fitted.size()):
        store.weights[index] += 1e-7
        differences.append((fitted.value(store, code, 1) - base) / 1e-7)
        store.weights[index] -= 1e-7
    assert gradient == pytest.approx(differences, abs=1e-6)
    assert gradient.any()


@pytest.mark.parametrize("approximator", [agents.Tiles(), agents.Fourier(), agents.Network()], ids=repr)
def test_values_begin_at_the_initial_value(approximator):
    fitted, store, code = prepared(approximator, [0.9, -0.2])
    fitted.initialize(store.weights, 7.0, new_stream())
    assert fitted.value(store, code, 1) == pytest.approx(7, abs=0.2)


def test_tiles_are_shared_in_proportion_to_nearness():
    def tiles(*point):
        return set(prepared(agents.Tiles(8, 8), point)[2])

    assert [len(tiles(0.501, 0) & tiles(0.501 + shift / 64, 0)) for shift in (0, 1, 4, 8)] == [8, 7, 4, 0]
    assert tiles(5, 5) == tiles(1, 1)
    assert max(tiles(1, 1)) + 1 < agents.Tiles(8, 8).fitted(SQUARE, 2).size()


def test_aggregation_has_a_box_between_each_pair_of_cuts():
    boxes = agents.Aggregation([[0.5], [0.5, -0.5]])
    assert {prepared(boxes, [x, y])[2][0] for x in (0, 1) for y in (-1, 0, 1)} == set(range(0, 12, 2))


@pytest.mark.parametrize(
    "approximator", [agents.Aggregation(7), agents.Tiles(2, 3), agents.Fourier(3), agents.Network(8)], ids=repr
)
def test_each_approximator_learns_a_random_walk(approximator):
    def step(state):
        yield from ((0.5, state - 1, 0), (0.5, state + 1, state == 7))

    walk = sj.MRP.from_function(step, [4], terminal=[0, 8])
    run = sj.learn(walk, agents.TD(0.05, approximator=approximator), 1, 6000, compiled=False)
    assert run.exact.value(2) == pytest.approx(0.25)
    assert run.error < 0.12


def test_a_network_learns_to_act_on_the_gridworld():
    run = sj.learn(problems.gridworld(), agents.QLearning(approximator=agents.Network()), 0.9, 200_000, runs=2)
    assert max(each.loss for each in run) < 0.1 * run.optimum.values.mean()


def test_lstd_finds_values_that_its_features_can_hold():
    exact = sj.solve(problems.workday(), sj.Discounted(0.5)).values
    run = sj.learn(problems.workday(), agents.LSTD(), 0.5, 8000, features=exact, compiled=False)
    assert run.weights == pytest.approx([1], abs=0.15)


@pytest.mark.parametrize(
    ("environment", "agent", "message"),
    [
        (problems.MountainCar(), agents.Sarsa(approximator=agents.Table()), "whole numbers"),
        (problems.CartPole(), agents.Sarsa(approximator=agents.Tiles(8, 1000)), "too many"),
        (problems.CartPole(), agents.Sarsa(approximator=agents.Tiles(low=[0], high=[1])), "4 numbers"),
        (problems.recycling_robot(), agents.Sarsa(approximator=agents.Tiles()), "Give features="),
        (sj.MRP([[1.0]], [1.0]), agents.LSTD(approximator=agents.Network()), "linear in its weights"),
    ],
)
def test_a_mismatch_is_named(environment, agent, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.learn(environment, agent, 0.9, 10)
