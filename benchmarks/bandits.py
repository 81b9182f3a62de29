"""Time each bandit strategy beside a NumPy version batched over runs, and live use beside MABWiser.

    python benchmarks/bandits.py [NAME ...]

Both sides play 2,000 runs of 1,000 plays on 10 arms. The NumPy versions do less: they keep no confidence
bands, and most take the first of tied arms. The regrets are printed to show that both solve the same task.
"""

import sys
import time
import tracemalloc

import numpy as np

from sojourn import bandits

RUNS, PLAYS, ARMS, FEATURES = 2000, 1000, 10, 5
TESTBED = bandits.GaussianTestbed(ARMS)
COINS = bandits.Bernoulli(np.linspace(0.1, 0.6, ARMS))
CONTEXTS = bandits.LinearContextual(ARMS, FEATURES)
STARTS = np.arange(RUNS) * ARMS  # Flat indices are quicker than pairs of them.


class Batch:
    """The state of every run. A version is a generator that yields arms and is sent their rewards."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.counts, self.values, self.weights = np.zeros((3, RUNS, ARMS))
        self.plays = 0

    def play(self, arms, step_size=None):
        rewards = yield arms
        self.cells = STARTS + arms
        counts, values = self.counts.ravel(), self.values.ravel()
        counts[self.cells] = seen = counts[self.cells] + 1
        old = values[self.cells]
        values[self.cells] = old + (rewards - old) * (step_size or 1 / seen)
        self.plays += 1
        return rewards

    def draw(self, weights):
        totals = weights.cumsum(axis=1)
        return (totals > self.rng.random((RUNS, 1)) * totals[:, -1:]).argmax(axis=1)

    def each_arm_once(self):
        for arm in range(ARMS):
            yield from self.play(np.full(RUNS, arm))


def exponentials(preferences):
    return np.exp(preferences - preferences.max(axis=1, keepdims=True))


def softmax(preferences):
    weights = exponentials(preferences)
    return weights / weights.sum(axis=1, keepdims=True)


def epsilon_greedy(batch, epsilon=0.1, step_size=None, initial=0.0):
    batch.values += initial
    while True:
        explore = batch.rng.random(RUNS) < epsilon
        arms = np.where(explore, batch.rng.integers(ARMS, size=RUNS), batch.values.argmax(axis=1))
        yield from batch.play(arms, step_size)


def boltzmann(batch):
    while True:
        yield from batch.play(batch.draw(exponentials(batch.values / 0.2)))


def supervised(batch):
    while True:
        arms = (batch.weights + batch.rng.random((RUNS, ARMS)) / 2).argmax(axis=1)  # Ties are frequent.
        rewards = yield arms
        batch.weights.ravel()[STARTS + arms] += 2 * rewards - 1


def automaton(batch, penalty):
    batch.weights += 1 / ARMS
    while True:
        arms = batch.draw(batch.weights)
        rewards = yield arms
        gain, loss = 0.1 * rewards, penalty * (1 - rewards)
        batch.weights *= (1 - gain - loss)[:, None]
        if penalty:
            batch.weights += (loss / (ARMS - 1))[:, None]
        batch.weights.ravel()[STARTS + arms] += gain - loss / (ARMS - 1)


def pursuit(batch):
    batch.weights += 1 / ARMS
    while True:
        yield from batch.play(batch.draw(batch.weights))
        batch.weights *= 0.99
        batch.weights.ravel()[STARTS + batch.values.argmax(axis=1)] += 0.01


def comparison(batch):
    reference = np.zeros(RUNS)
    while True:
        arms = batch.draw(exponentials(batch.weights))
        step = 0.1 * ((yield arms) - reference)
        batch.weights.ravel()[STARTS + arms] += step
        reference += step


def gradient(batch):
    baseline = np.zeros(RUNS)
    for play in range(1, PLAYS + 2):
        arms = batch.draw(chances := softmax(batch.weights))
        rewards = yield arms
        baseline += (rewards - baseline) / play
        step = 0.1 * (rewards - baseline)
        batch.weights -= step[:, None] * chances
        batch.weights.ravel()[STARTS + arms] += step


def exp3(batch):
    while True:
        arms = batch.draw(chances := 0.9 * softmax(batch.weights) + 0.1 / ARMS)
        rewards = yield arms
        batch.weights.ravel()[STARTS + arms] += 0.1 / ARMS * rewards / chances.ravel()[STARTS + arms]


def ucb(batch, discount=1.0):
    yield from batch.each_arm_once()
    while True:
        arms = (batch.values + np.sqrt(2 * np.log(batch.plays) / batch.counts)).argmax(axis=1)
        if discount < 1:
            batch.counts *= discount
            batch.plays *= discount
        yield from batch.play(arms)


def kl_ucb(batch):
    yield from batch.each_arm_once()
    while True:
        means, radius = batch.values.clip(1e-9, 1 - 1e-9), np.log(batch.plays) / batch.counts
        target = means * np.log(means) + (1 - means) * np.log(1 - means) - radius
        tail = 1 - (1 - means) * np.exp(np.maximum(-radius / (1 - means) - 1, -10))
        bound = np.minimum(means + np.sqrt(radius / 2), tail)
        for _ in range(3):  # Newton's method.
            excess = target - means * np.log(bound) - (1 - means) * np.log(1 - bound)
            bound -= np.maximum(excess, 0) * bound * (1 - bound) / (bound - means)
        yield from batch.play(bound.argmax(axis=1))


def beta_thompson(batch):
    successes, failures = np.ones((2, RUNS, ARMS))
    while True:
        arms = batch.rng.beta(successes, failures).argmax(axis=1)
        rewards = yield arms
        successes.ravel()[STARTS + arms] += rewards
        failures.ravel()[STARTS + arms] += 1 - rewards


def gaussian_thompson(batch):
    yield from batch.each_arm_once()
    while True:
        samples = batch.values + batch.rng.standard_normal((RUNS, ARMS)) / np.sqrt(batch.counts)
        yield from batch.play(samples.argmax(axis=1))


def linear(batch, sample):
    inverses = np.tile(np.eye(FEATURES), (RUNS * ARMS, 1, 1))
    coefficients = np.zeros((RUNS * ARMS, FEATURES))
    while True:
        context = batch.context[:, :, None]
        gains = (inverses.reshape(RUNS, -1, FEATURES) @ context).reshape(RUNS, ARMS, FEATURES)
        variances = (gains @ context)[..., 0]
        predictions = (coefficients.reshape(RUNS, ARMS, FEATURES) @ context)[..., 0]
        bonuses = np.sqrt(variances) * (batch.rng.standard_normal((RUNS, ARMS)) if sample else 1)
        arms = (predictions + bonuses).argmax(axis=1)
        rewards = yield arms
        cells = STARTS + arms
        gain = gains.reshape(-1, FEATURES)[cells]
        shrunk = gain / (1 + variances.ravel()[cells])[:, None]
        inverses[cells] -= shrunk[:, :, None] * gain[:, None, :]
        coefficients[cells] += shrunk * (rewards - predictions.ravel()[cells])[:, None]


def batched(problem, version, **options):
    """The final regret of a NumPy version."""
    batch = Batch()
    rng, curves = batch.rng, np.zeros((3, PLAYS))
    means = np.tile(COINS.means, (RUNS, 1)) if problem is COINS else rng.standard_normal((RUNS, ARMS))
    truth = rng.standard_normal((RUNS, ARMS, FEATURES)) / np.sqrt(FEATURES)
    best, player, rewards = means.max(axis=1), version(batch, **options), None
    for play in range(PLAYS):
        if problem is CONTEXTS:
            batch.context = rng.standard_normal((RUNS, FEATURES))
            means = (truth @ batch.context[:, :, None])[..., 0]
            best = means.max(axis=1)
        expected = means.ravel()[STARTS + player.send(rewards)]
        coins = problem is COINS
        rewards = (rng.random(RUNS) < expected) * 1.0 if coins else expected + rng.standard_normal(RUNS)
        curves[:, play] = rewards.sum(), np.count_nonzero(expected == best), (best - expected).sum()
    return curves[2].sum() / RUNS


RACES = {
    "epsilon-greedy": (TESTBED, bandits.EpsilonGreedy(0.1), epsilon_greedy, {}),
    "optimistic": (TESTBED, bandits.Greedy(0.1, 5), epsilon_greedy, {"epsilon": 0, "step_size": 0.1, "initial": 5}),
    "softmax": (TESTBED, bandits.Softmax(0.2), boltzmann, {}),
    "supervised": (COINS, bandits.Supervised(), supervised, {}),
    "reward-inaction": (COINS, bandits.RewardInaction(), automaton, {"penalty": 0}),
    "reward-penalty": (COINS, bandits.RewardPenalty(), automaton, {"penalty": 0.1}),
    "pursuit": (TESTBED, bandits.Pursuit(), pursuit, {}),
    "comparison": (TESTBED, bandits.ReinforcementComparison(), comparison, {}),
    "gradient": (TESTBED, bandits.Gradient(), gradient, {}),
    "exp3": (COINS, bandits.EXP3(), exp3, {}),
    "ucb1": (TESTBED, bandits.UCB1(), ucb, {}),
    "discounted-ucb1": (TESTBED, bandits.UCB1(discount=0.99), ucb, {"discount": 0.99}),
    "kl-ucb": (COINS, bandits.KLUCB(), kl_ucb, {}),
    "beta-thompson": (COINS, bandits.BetaThompson(), beta_thompson, {}),
    "gaussian-thompson": (TESTBED, bandits.GaussianThompson(), gaussian_thompson, {}),
    "lin-ucb": (CONTEXTS, bandits.LinUCB(), linear, {"sample": False}),
    "linear-thompson": (CONTEXTS, bandits.LinearThompson(), linear, {"sample": True}),
}


def fastest(function, *arguments, **options):
    """The result, and the best time of at least two calls that fill half a second."""
    times = []
    while len(times) < 2 or sum(times) < 0.5:
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return result, min(times)


def race(name):
    problem, strategy, version, options = RACES[name]
    bandits.simulate(problem, strategy, 1, 1, compiled=True)
    curves, ours = fastest(bandits.simulate, problem, strategy, PLAYS, RUNS)
    regret, theirs = fastest(batched, problem, version, **options)
    millions = RUNS * PLAYS / 1e6
    print(
        f"{name:18} {millions / ours:6.1f} against {millions / theirs:5.1f} million plays a second: "
        f"{theirs / ours:4.1f} times. Regret {curves.regret[-1]:.0f} against {regret:.0f}."
    )


def live():
    from mabwiser.mab import MAB, LearningPolicy

    arms = [f"arm {number}" for number in range(ARMS)]
    rewards = (np.random.default_rng(0).random(20_000) < 0.3).astype(int).tolist()

    def ours(bandit):
        for reward in rewards:
            bandit.update(bandit.select(), reward)

    def theirs(peer):
        for reward in rewards[:1000]:
            peer.partial_fit([peer.predict()], [reward])

    for strategy, policy in [
        (bandits.EpsilonGreedy(0.1), LearningPolicy.EpsilonGreedy(0.1)),
        (bandits.UCB1(), LearningPolicy.UCB1(1)),
        (bandits.BetaThompson(), LearningPolicy.ThompsonSampling()),
    ]:
        peer = MAB(arms, policy)
        peer.fit(arms, [0] * ARMS)
        rate = len(rewards) / fastest(ours, bandits.Bandit(arms, strategy, seed=0, compiled=True))[1]
        peer_rate = 1000 / fastest(theirs, peer)[1]
        print(
            f"live {type(strategy).__name__:13} {rate:9,.0f} against {peer_rate:6,.0f} decisions a second: "
            f"{rate / peer_rate:.0f} times."
        )


def memory():
    bandits.simulate(TESTBED, bandits.EpsilonGreedy(), 1, 1, compiled=True)
    for runs in (2000, 200_000):
        tracemalloc.start()
        bandits.simulate(TESTBED, bandits.EpsilonGreedy(), PLAYS, runs)
        print(f"memory for {runs:7,} runs: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    others = {"live": live, "memory": memory}
    for name in sys.argv[1:] or [*RACES, *others]:
        others[name]() if name in others else race(name)
