import numpy as np
import polars as pl
import pytest

from sojourn import ModelError, bandits

RATES = np.array([0.2, 0.5, 0.8])


def logged(rows, chances=(1 / 3,) * 3):
    rng = np.random.default_rng(0)
    arms = rng.choice(3, rows, p=chances)
    rewards = (rng.random(rows) < RATES[arms]).astype(int)
    return {"arm": np.array(list("abc"))[arms].tolist(), "reward": rewards, "probability": np.array(chances)[arms]}


def test_both_estimates_undo_a_lopsided_log():
    bandit = bandits.Bandit(["c", "b", "a"], bandits.EpsilonGreedy(0.3))
    bandit.update("c", 1)
    before = bandit.to_json()
    result = bandits.evaluate(bandit, logged(60_000, (0.7, 0.2, 0.1)), level=0.999)
    for estimate in (result.replay, result.inverse_propensity):
        assert estimate.low < 0.7 * 0.8 + 0.3 * 0.5 < estimate.high < estimate.low + 0.06
    assert result.logged.mean == pytest.approx(0.32, abs=0.01)
    assert result.replayed == pytest.approx(6000, rel=0.05)
    assert bandit.to_json() == before


def test_replay_earns_what_live_play_would():
    strategy = bandits.EpsilonGreedy(0.2)
    result = bandits.evaluate(strategy, logged(60_000, (0.7, 0.2, 0.1)))
    live = bandits.simulate(bandits.Bernoulli(RATES), strategy, result.replayed, 100).mean_reward.mean()
    assert result.replay.mean == pytest.approx(live, abs=0.02)
    assert result.inverse_propensity.mean == pytest.approx(live, abs=0.03)


def test_a_small_log_by_hand():
    bandit = bandits.Bandit(["1", "2"], bandits.Greedy())
    bandit.update("2", 1)
    result = bandits.evaluate(bandit, {"arm": [1, 2, 2, 3], "reward": [9, 1, 2, 9], "p": [0.25, 0.5, 0.25, 0.25]})
    assert result.inverse_propensity.mean == (1 / 0.5 + 2 / 0.25) / 4


def test_features_are_read_from_their_columns():
    rng = np.random.default_rng(0)
    sides, arms = rng.choice([-1, 1], 1000), rng.choice([-1, 1], 1000)
    log = pl.DataFrame({"Side": sides, "shown": arms, "reward": sides * arms})
    result = bandits.evaluate(bandits.LinUCB(), log, context=["side"], columns={"arm": "shown"})
    assert result.replay.mean > 0.97


def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path):
    log = logged(300, (0.5, 0.25, 0.25))
    rows = [f"{arm};{reward};{chance}".replace(".", ",") for arm, reward, chance in zip(*log.values(), strict=True)]
    (path := tmp_path / "log.csv").write_text("\r\n".join(["March", "", "Variant;Clicked;Propensity", *rows]))
    assert bandits.evaluate(bandits.UCB1(), path) == bandits.evaluate(bandits.UCB1(), log)


@pytest.mark.parametrize(
    ("strategy", "changes", "message"),
    [
        (bandits.UCB1(), {"probability": None}, "not chosen with equal chances"),
        (bandits.UCB1(), {"probability": np.zeros(600)}, "600 faults"),
        (bandits.EpsilonGreedy(1), {"probability": np.full(600, 0.05)}, "weights average 6.67, not 1"),
        (bandits.UCB1(), {"probability": np.ones(600)}, "'c' is on only"),
        (bandits.UCB1(), {"arm": ["A", *logged(600, (0.7, 0.2, 0.1))["arm"][1:]]}, "'A' is on only 1 of 600"),
        (bandits.KLUCB(), {"reward": np.r_[np.zeros(599), 2]}, "'reward' is '2.*from 0 to 1"),
        (bandits.UCB1(), {"reward": np.r_[np.zeros(599), np.nan]}, "finite number"),
        (bandits.UCB1(), {"reward": None}, "no 'reward' column"),
        (bandits.LinUCB(), {}, "learns from features"),
        (bandits.Bandit(["a", "z"], bandits.UCB1()), {}, "never played 'z'"),
    ],
)
def test_a_log_that_cannot_answer_is_refused(strategy, changes, message):
    log = {name: cells for name, cells in (logged(600, (0.7, 0.2, 0.1)) | changes).items() if cells is not None}
    with pytest.raises(ModelError, match=message):
        bandits.evaluate(strategy, log)
