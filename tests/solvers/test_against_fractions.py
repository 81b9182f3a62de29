"""The bounds hold exactly, and the policy earns the value, on seeded random models."""

import os
import random
from fractions import Fraction
from math import inf, isfinite

import exact
import pytest

import sojourn as sj
from sojourn.solvers.textbook import METHODS

SEEDS = range(int(os.environ.get("SOJOURN_TEST_SEEDS", 60)))
directions = pytest.mark.parametrize("minimize", [False, True], ids=["max", "min"])


def assert_brackets(solution, truth, tolerance=1e-6):
    scale = max((abs(value) for value in truth if isfinite(value)), default=0) or 1
    for state, value in enumerate(truth):
        lower, upper = solution.bounds(state)
        assert lower <= value <= upper
        assert solution.value(state) == value or abs(solution.value(state) - value) <= tolerance * scale


def check(table, criterion, minimize, tolerance=1e-6, **options):
    model, pick = exact.model_of(table), min if minimize else max
    values = {actions: exact.values_of(table, actions, criterion, minimize) for actions in exact.every_policy(table)}
    try:
        solution = sj.solve(model, criterion, minimize, **options)
    except sj.ModelError as error:
        assert "oscillates" in str(error) or "undefined" in str(error)
        assert any(None in each for each in values.values())
        return
    best = [pick(value for value in column if value is not None) for column in zip(*values.values(), strict=True)]
    if not solution.attained:
        unbounded = -inf if minimize else inf
        chain = exact.Chain([table[state][action] for state, action in solution.policy.items()], criterion.until)
        assert all(chain.gains()[state] * unbounded == inf for state in solution.cycle)
        best = [unbounded if got == unbounded else value for got, value in zip(solution.values, best, strict=True)]
        assert_brackets(solution, best, tolerance)
        return
    assert_brackets(solution, best, tolerance)
    actions = tuple(solution.policy.values())
    assert_brackets(solution, values[actions], 3e-6)
    assert_brackets(sj.evaluate(model, solution.policy, criterion), values[actions], tolerance)
    assert (solution.explanation is not None) == (inf in map(abs, best)) == bool(solution.cycle)
    if tolerance < 1e-6:
        check_ties(solution, values, best, actions)


def check_ties(solution, values, best, actions):
    """An action is listed if switching to it loses nothing. Under Average it must also keep the bias."""
    for state in solution.model.states:
        listed = set(solution.optimal_actions(state))
        switches = {a: values[(*actions[:state], a, *actions[state + 1 :])] for a in solution.model.actions_in(state)}
        harmless = {action for action, earned in switches.items() if earned[state] == best[state]}
        assert actions[state] in listed
        assert listed <= harmless if isinstance(solution.criterion, sj.Average) else listed == harmless


def precision(size):
    return 1e-12 if size == "dense" else 1e-6


@directions
@pytest.mark.parametrize("discount", [0, 0.5, 0.9, 0.9999])
def test_discounted(discount, minimize, both_sizes):
    for seed in SEEDS[::2]:
        check(
            exact.random_table(seed),
            sj.Discounted(discount),
            minimize,
            max(precision(both_sizes), 1e-14 / (1 - discount)),
        )


@directions
@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"direct"}))
def test_textbook_methods(method, minimize, both_sizes):
    for seed in SEEDS[::3]:
        check(exact.random_table(seed), sj.Discounted(0.9), minimize, method=method)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_evaluating_a_random_policy(method, both_sizes):
    for seed in SEEDS[::3]:
        table = exact.random_table(seed)
        chain = exact.Chain([[(p / len(rows), t, r) for row in rows for p, t, r in row] for rows in table])
        model = exact.model_of(table)
        solution = sj.evaluate(model, sj.Policy.uniform(model), sj.Discounted(0.9), method=method)
        assert_brackets(solution, chain.sums(chain.rewards, {}, Fraction(0.9)))


@directions
@pytest.mark.parametrize("rewards", exact.REWARDS)
def test_total(rewards, minimize, both_sizes):
    for seed in SEEDS:
        check(exact.random_table(seed, rewards), sj.Total(), minimize, precision(both_sizes))


@directions
@pytest.mark.parametrize("rewards", exact.REWARDS)
def test_total_until(rewards, minimize, both_sizes):
    for seed in SEEDS:
        check(exact.random_table(seed, rewards), sj.Total(until=[0]), minimize, precision(both_sizes))


@directions
def test_reach(minimize, both_sizes):
    for seed in SEEDS:
        table = exact.random_table(seed, most_states=6)
        check(table, sj.Reach([0], [len(table) - 1][: seed % 2]), minimize, precision(both_sizes))


@directions
@pytest.mark.parametrize("rewards", ["mixed", "gains", "shaped"])
def test_average(rewards, minimize, both_sizes):
    for seed in SEEDS:
        check(exact.random_table(seed, rewards), sj.Average(), minimize, precision(both_sizes))


def test_bias(both_sizes):
    for seed in SEEDS:
        table = exact.random_table(seed)
        solution = sj.solve(exact.model_of(table), sj.Average())
        chain = exact.Chain([table[state][action] for state, action in solution.policy.items()])
        assert solution.bias == pytest.approx([float(each) for each in chain.bias()], abs=100 * precision(both_sizes))


@directions
@pytest.mark.parametrize("reach", [False, True], ids=["return", "reach"])
def test_finite_horizon(reach, minimize, both_modes):
    for seed in SEEDS:
        rng, table = random.Random(seed), exact.random_table(seed)
        steps, discount = rng.randint(0, 6), 1 if reach else rng.choice([1, 0.9])
        best = earned = [int(state == 0) if reach else rng.randint(-3, 3) for state in range(len(table))]
        criterion = sj.Reach(0, within=steps) if reach else sj.FiniteHorizon(steps, discount, best)
        model = exact.model_of(table)
        solution = sj.solve(model, criterion, minimize)
        evaluation = sj.evaluate(model, solution.policy, criterion)

        def look_ahead(state, row, later, discount=Fraction(discount)):
            return 1 if reach and state == 0 else sum(p * (r * (not reach) + discount * later[t]) for p, t, r in row)

        assert_brackets(solution.at(steps), best)
        for time in reversed(range(steps)):
            pick = min if minimize else max
            best = [pick(look_ahead(s, row, best) for row in rows) for s, rows in enumerate(table)]
            earned = [look_ahead(s, rows[solution.action(s, time)], earned) for s, rows in enumerate(table)]
            assert_brackets(solution.at(time), best, 1e-12)
            assert_brackets(solution.at(time), earned, 1e-12)
            assert_brackets(evaluation.at(time), earned, 1e-12)
