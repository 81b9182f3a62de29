"""Pole balancing, tic-tac-toe and inverse reinforcement learning."""

import numpy as np
import polars as pl
import pytest

import sojourn as sj
from sojourn import agents, problems
from sojourn.learning import apprenticeship, max_causal_entropy
from sojourn.problems import tictactoe
from sojourn.reports.learning import demonstrations


def test_actor_critic_balances_the_pole_in_most_seeds():
    run = sj.learn(problems.CartPole(penalty=True), agents.ActorCritic(), 0.99, 500_000, runs=3, max_steps=100_000)
    assert sum(each.longest == 100_000 for each in run) >= 2


def test_the_game_has_its_known_counts():
    moves, perfect, standing, classes = tictactoe.rules()
    assert (len(tictactoe.boards()), len(set(classes))) == (5478, 765)
    assert np.bincount(standing).tolist() == [4520, 626 + 316, 16]
    assert tictactoe.every_game(lambda at: np.flatnonzero(moves[at] >= 0), "X") == (131_184, 46_080, 77_904)
    assert [tictactoe.every_game(lambda at: np.flatnonzero(perfect[at]), side).losses for side in "XO"] == [0, 0]


def test_random_play_has_its_known_odds():
    run = sj.learn(problems.TicTacToe("random", "X"), agents.Random(), 1, episodes=2000, compiled=False)
    assert run.curve.mean().mean() == pytest.approx(0.5849 - 0.2881, abs=0.06)


@pytest.mark.parametrize(
    ("game", "agent"),
    [
        (problems.TicTacToe("self", symmetries=True), agents.Afterstates()),
        (problems.TicTacToe("imperfect"), agents.Afterstates()),
    ],
)
def test_a_trained_player_never_loses(game, agent):
    player = sj.learn(game, agent, 1, episodes=10**6)
    assert [tictactoe.every_game(player.best_actions, side).losses for side in "XO"] == [0, 0]


@pytest.mark.parametrize(("skip", "updates"), [(False, 100), (True, 50)])
def test_an_exploratory_move_teaches_the_books_player_nothing(skip, updates):
    pairs = [0, 1, 1], ["on", "win", "lose"]
    model = sj.MDP.from_pairs(np.eye(3)[[1, 2, 2]], [0, 1, 0], *pairs, terminal=[2], initial=0)
    run = sj.learn(model, agents.Afterstates(0.01, exploration=1, skip_exploratory=skip), 1, episodes=100)
    assert run.value(0) == pytest.approx(1 - 0.99**updates, abs=0.06)


@pytest.mark.parametrize("method", [max_causal_entropy, apprenticeship])
def test_inverse_learning_recovers_the_experts_gain(method, tmp_path):
    model, criterion = problems.gridworld(), sj.Discounted(0.9)
    expert = sj.solve(model, criterion)
    demonstrations(expert, 20, 20, seed=0).write_csv(tmp_path / "log.csv")
    found = method(model, tmp_path / "log.csv", 0.9)
    floor, earned = (
        sj.evaluate(model, each, criterion).values.mean() for each in (sj.Policy.uniform(model), found.policy)
    )
    assert earned - floor >= 0.95 * (expert.values.mean() - floor)
    assert found.gap < 0.02


@pytest.mark.parametrize("method", [max_causal_entropy, apprenticeship])
def test_inverse_learning_handles_chance_and_endings(method):
    pytest.importorskip("gymnasium")
    model, criterion = sj.MDP.from_gymnasium("FrozenLake-v1"), sj.Discounted(0.9)
    expert = sj.solve(model, criterion)
    found = method(model, demonstrations(expert, 600, 60, seed=0), 0.9)
    assert sj.evaluate(model, found.policy, criterion).values.mean() > 0.9 * expert.values.mean()


def test_maximum_entropy_finds_the_log_odds():
    model = sj.MDP.from_pairs([[1], [1]], [0, 0], [0, 0], ["tea", "coffee"])
    log = pl.DataFrame({"state": 0, "action": ["tea"] * 30 + ["coffee"] * 10, "next_state": 0})
    found = max_causal_entropy(model, log, 0.9, features=[[1000], [0]], prior=1e6)
    assert found.weights == pytest.approx([np.log(3) / 1000], rel=1e-3)
    with pytest.raises(sj.ModelError, match="no action 'cofee'.*Did you mean 'coffee'"):
        max_causal_entropy(model, log.with_columns(action=pl.lit("cofee")), 0.9)
