"""Each rule, against its formula."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from sojourn import ModelError, bandits
from sojourn.bandits import Bandit
from sojourn.bandits.uncertainty import kl_upper_bound


def taught(strategy, *lessons, arms="abc"):
    bandit = Bandit(list(arms), strategy, seed=0, compiled=False)
    for arm, reward in lessons:
        bandit.update(arm, reward)
    return bandit


def chances(bandit, **options):
    return list(bandit.probabilities(**options).values())


def test_sample_averages_forget_the_initial_value():
    bandit = taught(bandits.Greedy(initial=5), ("a", 1), ("a", 2), ("a", 6))
    assert bandit.estimates() == {"a": 3, "b": 5, "c": 5}


def test_a_constant_step_size_weights_recent_rewards():
    bandit = taught(bandits.Greedy(0.5, initial=8), ("a", 4), ("a", 2))
    assert bandit.estimates()["a"] == 8 / 4 + 4 / 4 + 2 / 2


@pytest.mark.parametrize(
    ("strategy", "lessons", "expected"),
    [
        (bandits.EpsilonGreedy(0.3), [("a", 1), ("b", 1)], [0.45, 0.45, 0.1]),
        (bandits.EpsilonGreedy(bandits.Linear(0.9, 3)), [("a", 1)], [0.6, 0.2, 0.2]),
        (bandits.Softmax(0.5), [("a", 1), ("b", -1)], special.softmax([2, -2, 0])),
        (bandits.Softmax(1e-300), [("a", 1e100), ("b", 1e100)], [0.5, 0.5, 0]),
        (bandits.Softmax(0), [("a", -1)], [0, 0.5, 0.5]),
        (bandits.Softmax(1e100), [("a", 1e6)], [1 / 3] * 3),
        (bandits.Supervised(), [("a", 0)], [0, 0.5, 0.5]),
        (bandits.RewardInaction(0.4), [("a", 1), ("b", 0)], [0.6, 0.2, 0.2]),
        (bandits.RewardPenalty(0.4), [("a", 0)], [0.2, 0.4, 0.4]),
        (bandits.Pursuit(0.4), [("b", 1)], [0.2, 0.6, 0.2]),
        (bandits.ReinforcementComparison(0.5, 0.25, 1), [("a", 5), ("b", 0)], special.softmax([2, -1, 0])),
        (bandits.Gradient(1.5), [("a", 0), ("b", 4)], special.softmax([-1, 2, -1])),
        (bandits.EXP3(0.3), [("a", 1)], 0.7 * special.softmax([0.3, 0, 0]) + 0.1),
        (bandits.UCB1(), [("a", 9)], [0, 0.5, 0.5]),
        (bandits.KLUCB(), [("a", 1), ("a", 0), ("b", 1), ("b", 0), ("c", 0), ("c", 0)], [0.5, 0.5, 0]),
    ],
)
def test_probabilities_follow_the_formula_and_selections_follow_them(strategy, lessons, expected):
    bandit = taught(strategy, *lessons)
    assert chances(bandit) == pytest.approx(expected)
    selected = bandit.select_many(1500)
    assert [selected.count(arm) / 1500 for arm in "abc"] == pytest.approx(expected, abs=0.045)


def test_ucb1_discounts_its_evidence():
    bandit = taught(bandits.UCB1(2, discount=0.5), ("a", 3), ("b", 1), ("a", 8), arms="ab")
    bandit.select()
    width = 2 * math.sqrt(2 * math.log(1.75))
    assert bandit.snapshot().memory.scores == pytest.approx([7 + width / 1.25**0.5, 1 + width / 0.5**0.5])


def exact_kl_bound(mean, radius):
    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - radius

    return 1.0 if mean == 1 or excess(1 - 1e-16) < 0 else optimize.brentq(excess, mean, 1 - 1e-16, xtol=1e-15)


@pytest.mark.parametrize("mean", [0, 1e-9, 0.01, 0.3, 0.5, 0.9, 0.999999, 1])
def test_the_kl_bound_solves_its_equation(mean):
    for radius in [1e-8, 1e-3, 0.1, 1, 7, 1e200]:
        assert kl_upper_bound(mean, radius) == pytest.approx(exact_kl_bound(mean, radius), abs=1e-8)


def test_kl_ucb_skips_only_arms_that_cannot_win():
    rng, bandit = np.random.default_rng(0), taught(bandits.KLUCB(), *((arm, 0.5) for arm in "abc"))
    for play in range(3, 200):
        counts, means = bandit.counts(), bandit.estimates()
        bounds = {arm: exact_kl_bound(means[arm], math.log(play) / counts[arm]) for arm in "abc"}
        arm = bandit.select()
        assert bounds[arm] == pytest.approx(max(bounds.values()))
        bandit.update(arm, rng.random() < 0.4)


def test_thompson_plays_each_arm_as_often_as_it_is_best():
    coins = taught(bandits.BetaThompson(), ("a", 1), ("b", 0), arms="ab")
    assert chances(coins, draws=4000)[0] == pytest.approx(5 / 6, abs=0.02)
    normal = taught(bandits.GaussianThompson(2), ("a", 1), ("a", 3), ("b", 0), arms="ab")
    assert chances(normal, draws=4000)[0] == pytest.approx(stats.norm.cdf(2 / 6**0.5), abs=0.02)


@pytest.mark.parametrize("scale", [1, 1e7])
def test_linear_strategies_fit_ridge_regressions(scale):
    rng = np.random.default_rng(0)
    contexts, rewards, query = rng.normal(size=(30, 3)) * [scale, 1, 1], rng.normal(size=30), np.array([scale, 2, -1])
    bandit = Bandit(2, bandits.LinUCB(1.5, ridge=2), features=3, compiled=False)
    bandit.update_many([0] * 30, rewards, contexts)
    direction = np.linalg.solve(2 * np.eye(3) + contexts.T @ contexts, query)
    prediction = direction @ contexts.T @ rewards
    assert bandit.estimates(query) == pytest.approx({0: prediction, 1: 0})
    bandit.select(query)
    assert bandit.snapshot().memory.scores[0] == pytest.approx(prediction + 1.5 * (direction @ query) ** 0.5)


def test_schedules():
    assert [bandits.Linear(1, 10, 0.2).at(step) for step in (0, 5, 99)] == pytest.approx([1, 0.6, 0.2])
    assert [bandits.Exponential(1, 10).at(step) for step in (0, 10, 20)] == pytest.approx([1, 1 / 2, 1 / 4])
    assert [bandits.Harmonic(1, 10).at(step) for step in (0, 10, 20)] == pytest.approx([1, 1 / 2, 1 / 3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bandits.EpsilonGreedy(1.5), "epsilon must be a number from 0 to 1"),
        (lambda: bandits.EpsilonGreedy("0.1"), "epsilon"),
        (lambda: bandits.EpsilonGreedy(bandits.Linear(1, 10, 2)), "end of EpsilonGreedy's epsilon"),
        (lambda: bandits.Softmax(math.nan), "temperature"),
        (lambda: bandits.Greedy(step_size=0), "step_size"),
        (lambda: bandits.UCB1(discount=0), "discount"),
        (lambda: bandits.Bernoulli([0.5, 1.5]), "from 0 to 1"),
        (lambda: bandits.Gaussian([]), "list of means"),
        (lambda: bandits.GaussianTestbed(2.5), "whole number"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises(ModelError, match=message):
        make()
