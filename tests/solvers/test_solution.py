import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import sojourn as sj
from sojourn.solvers.digits import round_to_errors, supported


def model_of(*rows, **options):
    """From sure moves (state, action, next state, reward)."""
    states = list(dict.fromkeys(name for row in rows for name in (row[0], row[2])))
    owners, actions, arrivals, rewards = zip(*rows, strict=True)
    moves = np.eye(len(states))[[states.index(arrival) for arrival in arrivals]]
    return sj.MDP.from_pairs(moves, rewards, owners, actions, state_names=states, **options)


@pytest.fixture
def invest():
    return model_of(("poor", "cash", "poor", 1), ("poor", "invest", "rich", 0), ("rich", "stay", "rich", 2.5))


def test_the_policy_and_ties_depend_on_time(invest):
    solution = sj.solve(invest, sj.FiniteHorizon(3))
    assert [solution.action("poor", time) for time in range(3)] == ["invest", "invest", "cash"]
    assert solution.action_values("poor", time=1) == {"cash": 2, "invest": 2.5}
    assert sj.solve(invest, sj.FiniteHorizon(1, terminal={"rich": 1})).optimal_actions("poor") == ("cash", "invest")
    assert solution.to_frame().columns == ["time", "state", "action", "value", "lower", "upper"]
    assert sj.evaluate(invest, [{"poor": "cash"}, {"poor": "invest"}] * 2, sj.FiniteHorizon(4)).value("poor") == 6


def test_values_that_are_all_zero_meet_the_tolerance():
    assert not sj.solve(sj.MRP([[0, 1], [0, 1]], 0), sj.FiniteHorizon(2, terminal={0: 3})).values.any()


def test_a_model_for_each_step(invest):
    slump = model_of(("poor", "cash", "poor", 1), ("poor", "invest", "rich", 0), ("rich", "stay", "rich", -9))
    assert sj.solve([invest, invest, slump], sj.FiniteHorizon(3)).values.tolist() == [3, -4]


def test_reward_picks_a_stream_and_costs_are_minimized():
    model = sj.MDP.from_pairs([[1], [1]], {"cost": [1, 2], "joy": [3, 4]}, [0, 0], ["cheap", "dear"])
    assert sj.solve(model, sj.Average()).action(0) == "cheap"
    assert sj.solve(model, sj.Average(), minimize=False).value(0) == approx(2)
    assert sj.solve(model, sj.Average(), reward="joy").action(0) == "dear"
    assert sj.solve(model, sj.Discounted(0.5), reward=7).value(0) == approx(14)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(
    ("criterion", "steps"), [(sj.Discounted(0.75, temperature=2), 4), (sj.FiniteHorizon(3, temperature=2), 3)]
)
def test_log_sum_exp(criterion, steps, minimize):
    model, sign = model_of((0, "a", 0, 1), (0, "b", 0, 3)), -1 if minimize else 1
    weights = np.exp(sign * np.array([1, 3]) / 2)
    solution = sj.solve(model, criterion, minimize)
    lower, upper = solution.bounds(0)
    assert lower <= sign * steps * 2 * math.log(weights.sum()) <= upper < lower + 1e-11
    assert solution.policy.at(0)[0] == approx(dict(zip("ab", weights / weights.sum(), strict=True)))
    assert sj.evaluate(model, solution.policy, criterion).values == approx(solution.values, rel=1e-13)


def test_a_tiny_temperature_gives_the_maximum():
    model = sj.problems.gridworld()
    cold = sj.solve(model, sj.Discounted(0.9, temperature=1e-300))
    assert cold.values == approx(sj.solve(model, sj.Discounted(0.9)).values)


def test_a_warm_start_saves_iterations():
    model, criterion = sj.problems.gridworld(), sj.Discounted(0.9)
    cold = sj.solve(model, criterion, minimize=True, method="value_iteration")
    best = sj.solve(model, criterion, minimize=True)
    assert len(cold.history) > 1
    for start in (best, best.values, best.policy):
        warm = sj.solve(model, criterion, minimize=True, method="value_iteration", warm_start=start)
        assert len(warm.history) == 1
        assert warm.values == approx(best.values)


def test_missing_the_tolerance_raises_with_valid_bounds():
    model, criterion = sj.problems.gridworld(), sj.Discounted(0.9)
    with pytest.raises(sj.NotConverged, match="limit of 5 iterations") as failure:
        sj.solve(model, criterion, method="value_iteration", max_iterations=5)
    rough, truth = failure.value.solution, sj.solve(model, criterion).values
    assert np.all((rough.lower <= truth) & (truth <= rough.upper))
    assert np.all(truth - sj.evaluate(model, rough.policy, criterion).values <= rough.loss_bound)


def test_an_infinite_total_names_its_cycle():
    solution = sj.solve(model_of(("in", "go", "a", 0), ("a", "go", "b", 3), ("b", "go", "a", -1)), sj.Discounted(1))
    assert solution.values.tolist() == [math.inf] * 3
    assert solution.cycle == ("a", "b")
    assert "Average()" in repr(solution)


def test_a_swinging_total_is_refused_unless_leaving_is_better():
    swing = ("a", "up", "b", 1), ("b", "down", "a", -1)
    with pytest.raises(sj.ModelError, match=r"oscillates.*'a', 'b'"):
        sj.solve(model_of(*swing), sj.Total())
    assert sj.solve(model_of(*swing, ("a", "out", "end", 5), terminal="end"), sj.Total()).values == approx([5, 4, 0])


def test_under_average_what_is_earned_on_the_way_breaks_ties():
    solution = sj.solve(model_of((0, "free", 1, 0), (0, "bonus", 1, 10), (1, "stay", 1, 1)), sj.Average())
    assert solution.optimal_actions(0) == ("bonus",)
    assert solution.bias == approx([9, 0])


def test_a_solution_can_be_sent_to_another_process(invest):
    for criterion in (sj.Discounted(0.9), sj.FiniteHorizon(3)):
        assert pickle.loads(pickle.dumps(sj.solve(invest, criterion))).action("poor") == "invest"


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (1234.5678, 0.004, "1234.57"),
        (1234.5678, 0.006, "1234.6"),
        (1234.5, 30, "1.2e+03"),
        (1e-17, 1e-15, "0"),
        (0.5, 0, "0.5"),
    ],
)
def test_only_supported_digits_are_shown(value, error, shown):
    assert supported(value, value - error, value + error) == shown
    assert round_to_errors(np.array([value]), np.array([error])) == float(shown)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda model: sj.solve(model, 0.9), "not a criterion"),
        (lambda model: sj.solve("model.csv", sj.Total()), "sojourn.read"),
        (lambda model: sj.solve(model, sj.Discounted(math.nan)), "discount"),
        (lambda model: sj.solve(model, sj.FiniteHorizon(2.5)), "whole number"),
        (lambda model: sj.solve(model, sj.Discounted(0.9), tol=0), "tolerance"),
        (lambda model: sj.solve(model, sj.Discounted(0.9), method="policy iteration"), "mean 'policy_iteration'"),
        (lambda model: sj.solve(model, sj.Discounted(0.9), method="direct"), "fixed policy"),
        (lambda model: sj.solve(model, sj.Reach("ritch")), "mean 'rich'"),
        (lambda model: sj.solve(model, sj.Reach("rich"), reward=1), "no reward"),
        (lambda model: sj.solve(model, sj.FiniteHorizon(1, terminal=[1, 2, 3])), "2 numbers"),
        (lambda model: sj.solve(model, sj.FiniteHorizon(1, terminal={"rich": math.inf})), "'rich' is inf"),
        (lambda model: sj.solve([model, model], sj.FiniteHorizon(3)), r"FiniteHorizon\(2\)"),
        (lambda model: sj.solve(model, sj.FiniteHorizon(3)).value("poor", time=4), "from 0 to 3"),
        (lambda model: sj.evaluate(model, [{"poor": "cash"}], sj.FiniteHorizon(3)), "none for time 2"),
        (lambda model: sj.solve(model, sj.Total()).bias, "Average"),
    ],
)
def test_bad_questions_are_named(invest, ask, words):
    with pytest.raises(sj.ModelError, match=words):
        ask(invest)


def test_a_small_model_imports_no_compiler():
    program = (
        "import sys, sojourn as sj\n"
        "for criterion in sj.Discounted(0.9), sj.FiniteHorizon(9), sj.Total(), sj.Average(), sj.Reach((0, 1)):\n"
        "    sj.solve(sj.problems.gridworld(), criterion)\n"
        "print({'numba', 'scipy', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_values_far_below_the_rewards_are_answered():
    rare = sj.solve(sj.MRP([[1 - 1e-10, 1e-10], [0.5, 0.5]], [0, 1]), sj.Average())
    assert rare.bounds(0)[0] <= 1e-10 / (0.5 + 1e-10) <= rare.bounds(0)[1] < 2.001e-10
    survival = sj.solve(sj.MRP([[0.9, 0.1], [0, 1]], 0), sj.FiniteHorizon(200, terminal={0: 1}))
    assert survival.value(0) == approx(0.9**200)


def test_an_overflow_is_never_returned():
    with pytest.raises(sj.NotConverged):
        sj.solve(sj.MRP([[1, 1e-200, 0], [0, 1, 0], [0, 0, 1]], [1e150, 0, -1]), sj.Total())
