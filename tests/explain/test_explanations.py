import json

import numpy as np
import pytest

import sojourn as sj

DISCOUNTED = sj.Discounted(0.9)
WAIT = {"high": "wait", "low": "wait"}


def model_of(rows, **options):
    """From {(state, action): (next state, reward)}, beginning in the first state."""
    return sj.MDP.from_function(
        lambda state, action: [(1, *rows[state, action])],
        next(iter(rows))[0],
        lambda state: [action for owner, action in rows if owner == state],
        **options,
    )


def test_the_robot_in_closed_form():
    found = sj.explain(sj.problems.recycling_robot(), DISCOUNTED, current=WAIT)
    high = 2 / (1 - 0.9 * 0.8 - 0.9 * 0.2 * 0.9)
    low = 0.9 * high
    losses = {"recharge": 0, "wait": low - (1 + 0.9 * low), "search": low - (-1 + 0.9 * (0.6 * high + 0.4 * low))}
    assert found.best_actions("low") == ("recharge",)
    assert found.action_losses("low") == pytest.approx(losses)
    assert found.visits == pytest.approx([high / 2, 10 - high / 2])
    assert found.stakes == pytest.approx(found.visits * [0.1 * high - 1, losses["wait"]])
    assert found.comparison.gaps == pytest.approx([high - 10, low - 10])


@pytest.mark.parametrize("criterion", [DISCOUNTED, sj.FiniteHorizon(5, 0.9), sj.Average(), sj.Total(until="broken")])
@pytest.mark.parametrize("minimize", [False, True])
def test_the_blame_adds_up_to_the_gap(criterion, minimize):
    rng = np.random.default_rng(0)
    model = sj.MDP(rng.dirichlet(np.ones(3), (2, 3)), rng.normal(size=(3, 2)), states=["new", "worn", "broken"])
    found = sj.explain(model, criterion, minimize, current=sj.Policy.uniform(model), start="new")
    gap = abs(found.solution.value("new") - found.current.value("new"))
    assert gap > 0.01
    assert (found.comparison.gaps[0], found.comparison.blame.sum()) == pytest.approx((gap, gap), rel=1e-5)


def test_a_stake_is_the_rate_of_loss(machine):
    found = sj.explain(machine, DISCOUNTED, start="new")
    mixed = {**found.solution.policy, "used": {"repair": 1 - 1e-6, "run": 1e-6}}
    lost = found.solution.value("new") - sj.evaluate(machine, mixed, DISCOUNTED).value("new")
    assert found.ranking[0] == machine.index("used")
    assert found.stakes[found.ranking[0]] == pytest.approx(lost / 1e-6, rel=1e-4)


def test_streams_add_up_to_the_value(awkward):
    criterion = sj.FiniteHorizon(4, 0.9, {"$x$": 5})
    found = sj.explain(awkward, criterion, reward={"reward": 2, "<i>$y$": -1}, time=1)
    for state in awkward.states:
        first, second, payoff = found.split(state).values()
        assert 2 * first - second + payoff == pytest.approx(found.solution.value(state))


def test_costs_are_never_maximized_by_accident(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("state,action,next_state,probability,reward: sales,cost: wages\na,x,a,1,5,1\na,y,a,1,6,4\n")
    model = sj.read(path)
    assert sj.explain(model, DISCOUNTED, reward={"sales": 1, "wages": -1}).solution.value("a") == pytest.approx(40)
    assert sj.explain(model, DISCOUNTED, reward={"wages": 2}).solution.value("a") == pytest.approx(20)
    with pytest.raises(sj.ModelError, match="maximize the cost 'wages'"):
        sj.explain(model, DISCOUNTED, reward={"sales": 1, "wages": 1})


def test_a_lasting_loss_under_the_average_is_infinite():
    rows = {("a", "good"): ("b", 0), ("a", "bad"): ("c", 100), ("b", "on"): ("b", 2), ("c", "on"): ("c", 1)}
    assert sj.explain(model_of(rows), sj.Average()).action_losses("a") == {"good": 0, "bad": np.inf}


def test_putting_things_off_is_not_called_best():
    model = model_of({("a", "wait"): ("a", 0), ("a", "go"): ("end", 1)}, terminal=lambda state: state == "end")
    found = sj.explain(model, sj.Total(), current={"a": "wait"})
    assert found.best_actions("a") == ("go",)
    assert "should change in 1 of 2 states" in repr(found)


def test_ties_lose_nothing():
    found = sj.explain(sj.problems.gridworld(), DISCOUNTED)
    for state in found.model.states:
        free = {action for action, loss in found.action_losses(state).items() if not loss}
        assert free == set(found.best_actions(state))


def test_names_stay_text_in_notebooks(awkward):
    found = sj.explain(awkward, DISCOUNTED, current=sj.Policy.uniform(awkward))
    others = sj.analysis.weight_sensitivity(awkward, DISCOUNTED, "<i>$y$"), sj.analysis.gradient(awkward, DISCOUNTED)
    for shown in (awkward, found, found.solution, found.solution.policy):
        assert "&lt;script&gt;" in shown._repr_html_()
    for shown in (awkward, found, found.solution, found.solution.policy, *others):
        assert not any(markup in shown._repr_html_() for markup in ("<script", "<img", "<b>", "<i>", "$x$", "$a$"))


def test_control_characters_are_spelled_out():
    assert "\\x1b[2J" in repr(sj.solve(sj.MRP([[1]], [1], states=["\x1b[2J"]), DISCOUNTED))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_names_survive_the_terminal_and_files(awkward, cli, tmp_path, suffix):
    source, saved = tmp_path / f"model.{suffix}", tmp_path / f"why.{suffix}"
    sj.write(awkward, source)
    assert list(sj.read(source).states) == list(awkward.states)
    printed = cli("explain", source, "--discount", 0.9, "-o", saved).output
    assert all(f"\n{state} " in printed for state in awkward.states)
    assert dict(sj.read_policy(saved, awkward)) == dict(sj.solve(awkward, DISCOUNTED).policy)
    assert "as good as the best" in cli("explain", source, "--discount", 0.9, "--policy", saved).output
    if suffix == "csv":
        assert not any(cell.startswith("=") for cell in saved.read_text().replace("\n", ",").split(","))


def test_json(cli):
    asked = "recycling-robot", "--average", "--vary-state", "low", "--vary-action", "wait", "--gradient", "--json"
    document = json.loads(cli("explain", *asked).output)
    assert document["states"][1]["losses"] == pytest.approx({"recharge": 0, "wait": 2 / 3, "search": 5 / 3}, abs=1e-4)
    first, second = document["sensitivity"]["intervals"]
    assert (first["low"], first["high"]) == ("-inf", pytest.approx(5 / 3))
    assert second["changes"] == [{"state": "low", "old": "recharge", "new": "wait", "time": None}]
    assert sum(row["by_reward"] for row in document["gradient"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--discount 0.9 --vary-discount --vary-action run", "Vary one thing"),
        ("--discount 0.9 --vary-action run --between 1,x", "needs a number"),
        ("--discount 0.9 --weight profit=1", "no reward stream 'profit'"),
        ("--discount 0.9 --weight reward=nan", "finite numbers"),
        ("--discount 0.9 --temperature 1", "temperature"),
        ("--discount 0.9 --time 2", "Only a finite horizon"),
        ("--steps 2 --time 2", "run out"),
        ("--discount 0.9 --state wron", "Did you mean 'worn'"),
    ],
)
def test_bad_options(cli, machine_file, options, message):
    outcome = cli("explain", machine_file, *options.split())
    assert (outcome.status, outcome.output) == (1, "")
    assert message in outcome.errors
