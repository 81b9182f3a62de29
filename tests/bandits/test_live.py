import copy
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from sojourn import ModelError, bandits
from sojourn.bandits import Bandit
from sojourn.cli.bandit import STRATEGIES

every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def make(name, **options):
    strategy = STRATEGIES[name]()
    features = 2 if strategy.contextual else 0
    return Bandit(["a", 7, ("b", 1)], strategy, features=features, seed=1, **{"compiled": False, **options})


def context(bandit, play=0):
    return [1, play % 3] if bandit.strategy.contextual else None


def play(bandit, plays):
    chosen = []
    for turn in range(plays):
        chosen.append(bandit.select(context(bandit, turn)))
        bandit.update(chosen[-1], turn * 0.37 % 1, context(bandit, turn))
    return chosen


@every_strategy
@pytest.mark.parametrize("plays", [1, 30])
def test_a_saved_bandit_resumes_identically(name, plays, tmp_path):
    bandit = make(name)
    play(bandit, plays)
    pending = bandit.select(context(bandit))
    bandit.save(tmp_path / "state.json")
    json.loads((tmp_path / "state.json").read_text(), parse_constant=pytest.fail)
    copies = [bandit, Bandit.load(tmp_path / "state.json", compiled=False), copy.deepcopy(bandit)]
    for each in copies:
        each.update(pending, 1, context(bandit))
    assert len({(tuple(play(each, 30)), each.to_json()) for each in copies}) == 1


def test_the_first_format_still_loads():
    text = """{"format": "sojourn-bandit", "version": 1, "arms": ["a", "b"], "features": 0,
      "stream": "00000000000000ff",
      "strategy": {"class": "EpsilonGreedy", "parameters": {"epsilon": 0.2, "initial": 0.0,
        "step_size": {"class": "SampleAverage", "parameters": {}}}},
      "memory": {"counts": [1, 2], "values": [0.5, 1], "weights": [0, 0], "scores": [0, "inf"], "models": [],
        "plays": [3], "shared": [0, 0, 0, 0]}}"""
    bandit = Bandit.from_json(text)
    assert bandit.probabilities() == pytest.approx({"a": 0.1, "b": 0.9})
    for old, new, message in [
        ('"version": 1', '"version": 2', "Upgrade"),
        ("sojourn-bandit", "other", "not a saved bandit"),
        ("[1, 2]", "[1]", "damaged"),
        ("[0.5, 1]", "[null, 1]", "damaged"),
        ('"plays"', '"turns"', "'plays' is missing"),
        ("}}}},", "", "damaged"),
        ("0.2", "7", "epsilon"),
        ('"EpsilonGreedy"', '"os.system"', "not built in"),
    ]:
        with pytest.raises(ModelError, match=message):
            Bandit.from_json(text.replace(old, new))


def test_a_users_strategy_loads_when_it_is_listed():
    class Favourite(bandits.Strategy):
        arm: int

        def select(self, memory, stream):
            return self.arm

    text = Bandit(3, Favourite(2)).to_json()
    assert Bandit.from_json(text, [Favourite]).select() == 2
    with pytest.raises(ModelError, match="List it in classes="):
        Bandit.from_json(text)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "state.json").write_text("old")
    with pytest.raises(ModelError, match="cannot be saved"):
        Bandit([object()], bandits.UCB1()).save(path)
    assert path.read_text() == "old"


def test_compiled_decisions_equal_interpreted_ones_and_threads_lose_nothing():
    slow, fast = make("epsilon-greedy"), make("epsilon-greedy", compiled=True)
    for bandit in (slow, fast):
        play(bandit, 50)
        bandit.update_many(bandit.select_many(1200), np.linspace(0, 1, 2400)[::2])
        bandit.add_arm("new")
        bandit.remove_arm("a")
    assert (play(slow, 100), slow.probabilities(), slow.to_json()) == (
        play(fast, 100),
        fast.probabilities(),
        fast.to_json(),
    )
    before = sum(fast.counts().values())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(play, [fast] * 4, [5000] * 4))
    assert sum(fast.counts().values()) == before + 20_000


def test_light_use_never_imports_numba():
    script = """if True:
        import sys
        from sojourn import bandits
        bandit = bandits.Bandit(2, bandits.BetaThompson())
        bandit.update(bandit.select(), 1)
        bandits.simulate(bandits.GaussianTestbed(), bandits.UCB1(), 20, 10)
        sys.exit("numba" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "mistake", "message"),
    [
        ("ucb1", lambda bandit: bandit.update("a", math.nan), "finite"),
        ("ucb1", lambda bandit: bandit.update("a", np.inf), "finite"),
        ("ucb1", lambda bandit: bandit.update("a", 10**400), "finite"),
        ("ucb1", lambda bandit: bandit.update("a", "1"), "finite"),
        ("ucb1", lambda bandit: bandit.update("A", 1), "Did you mean 'a'"),
        ("ucb1", lambda bandit: bandit.update(["a"], 1), "no arm"),
        ("ucb1", lambda bandit: bandit.select([1.0]), "takes no context"),
        ("ucb1", lambda bandit: bandit.update_many(["a", "a"], [1, None]), "finite"),
        ("ucb1", lambda bandit: bandit.update_many(["a", "a"], [1]), "2 arms but 1 rewards"),
        ("ucb1", lambda bandit: bandit.add_arm("a"), "already"),
        ("ucb1", lambda bandit: bandit.remove_arm("z"), "no arm"),
        ("beta-thompson", lambda bandit: bandit.update("a", 1.5), "from 0 to 1"),
        ("lin-ucb", lambda bandit: bandit.update("a", 1), "list of 2 finite numbers"),
        ("lin-ucb", lambda bandit: bandit.update("a", 1, [1, math.nan]), "list of 2 finite numbers"),
        ("lin-ucb", lambda bandit: bandit.update_many(["a", "a"], [1, 1], [[1, 2], [1]]), "list of 2"),
        ("linear-thompson", lambda bandit: bandit.select_many([[1, 2], [1]]), "list of 2"),
    ],
)
def test_a_mistake_is_refused_before_anything_changes(name, mistake, message):
    bandit = make(name)
    play(bandit, 5)
    before = bandit.to_json()
    with pytest.raises(ModelError, match=message):
        mistake(bandit)
    assert bandit.to_json() == before


@every_strategy
def test_arms_come_and_go_and_looking_changes_nothing(name):
    bandit = make(name)
    play(bandit, 40)
    counts, estimates = bandit.counts(), bandit.estimates(context(bandit))
    bandit.add_arm("new")
    bandit.remove_arm(7)
    before = bandit.to_json()
    assert bandit.counts() == {"a": counts["a"], ("b", 1): counts["b", 1], "new": 0}
    assert bandit.estimates(context(bandit))["b", 1] == estimates["b", 1]
    probabilities = bandit.probabilities(context(bandit), draws=100)
    assert sum(probabilities.values()) == pytest.approx(1)
    assert probabilities["new"] > 0 or name == "greedy"
    assert bandit.to_json() == before
    assert 7 not in play(bandit, 20)


@pytest.mark.parametrize("strategy", [bandits.Pursuit(1), bandits.Gradient(1e6), bandits.RewardInaction(1)])
def test_a_new_arm_gets_an_even_share_and_the_favourite_can_leave(strategy):
    bandit = Bandit(["a", "b"], strategy)
    bandit.update_many(["b", "a"], [0, 1])
    bandit.add_arm("c")
    assert bandit.probabilities() == pytest.approx({"a": 2 / 3, "b": 0, "c": 1 / 3})
    bandit.remove_arm("c")
    bandit.remove_arm("a")
    assert bandit.probabilities() == {"b": 1}
    with pytest.raises(ModelError, match="number of arms"):
        bandit.remove_arm("b")


def test_a_batch_equals_its_plays_one_by_one():
    single, batched = make("linear-thompson"), make("linear-thompson")
    contexts, rewards = pl.DataFrame({"one": 1, "age": [3.0, 1.0, 2.0, 5.0]}), [1, Fraction(1, 3), np.float32(2), True]
    arms = [single.select(row) for row in contexts.rows()]
    for lesson in zip(arms, rewards, contexts.rows(), strict=True):
        single.update(*lesson)
    batched.update_many(batched.select_many(contexts), rewards, contexts)
    batched.update_many([], [], [])
    assert batched.to_json() == single.to_json()


def test_exp3_weights_a_batch_as_it_was_drawn():
    bandit = Bandit(2, bandits.EXP3(0.2), seed=0)
    bandit.update_many(arms := bandit.select_many(50), np.ones(50, bool))
    assert bandit.snapshot().memory.weights == pytest.approx(0.2 * np.bincount(arms))
