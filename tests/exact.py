"""Small random models in exact fractions, and their values by trying every policy."""

import itertools
import random
from fractions import Fraction
from math import inf

import numpy as np

import sojourn as sj
from sojourn.model.draft import Draft, RewardDraft
from sojourn.model.process import build

REWARDS = {
    "mixed": [0, 0, 0, 1, -1, -1, -2, 2, Fraction(1, 10), Fraction(-3, 10)],
    "gains": [0, 0, 0, 0, 1, 1, Fraction(7, 10)],
    "losses": [0, 0, -1, -1, -2, Fraction(-1, 3)],
    "shaped": [0, 0, 0, -1],
}


def random_table(seed, rewards="mixed", most_states=5):
    """`table[state][action]` lists (probability, successor, reward). Cycles, ties and dead parts are common."""
    rng = random.Random(seed)
    size = rng.randint(1, most_states)
    # Adding the fall of a potential makes cycles whose rewards cancel exactly.
    height = [Fraction(rng.randint(-20, 20), 10) * (rewards == "shaped") for _ in range(size)]

    def row(state):
        weights = [rng.choice([1, 1, 2, 7]) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
        shared = rng.choice(REWARDS[rewards])
        outcomes = [
            (rng.randrange(size), shared if rng.random() < 0.8 else rng.choice(REWARDS[rewards])) for _ in weights
        ]
        return [
            (Fraction(weight, sum(weights)), successor, reward + height[state] - height[successor])
            for weight, (successor, reward) in zip(weights, outcomes, strict=True)
        ]

    return [
        [[(Fraction(1), state, 0)]] if rng.random() < 0.2 else [row(state) for _ in range(rng.choice([1, 2, 2, 3]))]
        for state in range(size)
    ]


def model_of(table):
    rows = [
        (state, action, successor, chance, reward)
        for state, actions in enumerate(table)
        for action, row in enumerate(actions)
        for chance, successor, reward in row
    ]
    states, actions, successors, chances, rewards = zip(*rows, strict=True)
    streams = {"reward": RewardDraft(on_transitions=np.array(rewards, float))}
    arrays = (np.array(states), np.array(actions), np.array(successors), np.array(chances, float))
    return build(Draft.from_rows(*arrays, states=range(len(table)), actions=range(3), rewards=streams))


def solve_linear(matrix, right):
    rows = [[Fraction(entry) for entry in [*row, value]] for row, value in zip(matrix, right, strict=True)]
    for column in range(len(rows)):
        pivot = next(row for row in range(column, len(rows)) if rows[row][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        lead = rows[column] = [entry / rows[column][column] for entry in rows[column]]
        rows = [row if row is lead else [a - row[column] * b for a, b in zip(row, lead, strict=True)] for row in rows]
    return [row[-1] for row in rows]


class Chain:
    """One row per state. The states in `ended` stay where they are and earn nothing."""

    def __init__(self, rows, ended=()):
        self.states = range(len(rows))
        rows = [[(1, state, 0)] if state in ended else row for state, row in enumerate(rows)]
        self.matrix = [[sum(p for p, t, _ in row if t == other) for other in self.states] for row in rows]
        self.rewards = [sum(p * r for p, _, r in row) for row in rows]
        self.reach = [{state} | {t for _, t, _ in row} for state, row in enumerate(rows)]
        for middle, state in itertools.product(self.states, repeat=2):
            if middle in self.reach[state]:
                self.reach[state] |= self.reach[middle]
        self.recurrent = {s for s in self.states if all(s in self.reach[t] for t in self.reach[s])}

    def sums(self, rewards, known, discount=1):
        """x = rewards + discount P x, but for the states whose value is `known`."""
        matrix = [
            [(s == t) - discount * self.matrix[s][t] * (s not in known) for t in self.states] for s in self.states
        ]
        return solve_linear(matrix, [known.get(s, rewards[s]) for s in self.states])

    def gains(self, rewards=None):
        rewards, known = rewards or self.rewards, {}
        for state in self.recurrent:
            members = sorted(self.reach[state])
            balance = [[(s == t) - self.matrix[s][t] for s in members] for t in members[1:]]
            shares = solve_linear([[1] * len(members), *balance], [1] + [0] * len(balance))
            known[state] = sum(share * rewards[s] for share, s in zip(shares, members, strict=True))
        return self.sums([0] * len(rewards), known)

    def bias(self):
        surplus = [reward - gain for reward, gain in zip(self.rewards, self.gains(), strict=True)]
        relative = self.sums(surplus, {min(self.reach[state]): 0 for state in self.recurrent})
        return [value - mean for value, mean in zip(relative, self.gains(relative), strict=True)]

    def totals(self):
        """None where the sum oscillates, or may run to either infinity."""
        gains, finite = self.gains(), self.sums(self.rewards, dict.fromkeys(self.recurrent, 0))

        def total(state):
            ends = self.reach[state] & self.recurrent
            signs = {inf if gains[end] > 0 else -inf for end in ends if gains[end]}
            if signs:
                return signs.pop() if len(signs) == 1 else None
            return None if any(self.rewards[end] for end in ends) else finite[state]

        return [total(state) for state in self.states]


def values_of(table, actions, criterion, minimize):
    rows = [table[state][action] for state, action in enumerate(actions)]
    match criterion:
        case sj.Discounted(discount):
            chain = Chain(rows)
            return chain.sums(chain.rewards, {}, Fraction(discount))
        case sj.Average():
            return Chain(rows).gains()
        case sj.Total(None):
            return Chain(rows).totals()
        case sj.Total(until):
            chain = Chain(rows, until)
            counted = [row for state, rows in enumerate(table) if state not in until for row in rows]
            non_negative = all(sum(p * r for p, _, r in row) >= 0 for row in counted)
            missed = inf if non_negative or minimize else -inf
            totals = chain.sums(chain.rewards, dict.fromkeys(chain.recurrent, 0))
            return [totals[s] if chain.reach[s] & chain.recurrent <= set(until) else missed for s in chain.states]
        case sj.Reach(target, avoid):
            chain = Chain(rows, [*target, *avoid])
            return chain.sums([0] * len(rows), {state: int(state in target) for state in chain.recurrent})


def every_policy(table):
    return itertools.product(*(range(len(actions)) for actions in table))
