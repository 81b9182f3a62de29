"""Kernels that repeat a live bandit's steps."""

from sojourn._arrays import Floats, Integers
from sojourn._jit import helper
from sojourn._random import Stream
from sojourn.bandits.strategy import Memory, Strategy, learn, select


@helper
def observe(memory: Memory, context: Floats) -> None:
    for feature in range(len(memory.context)):
        memory.context[feature] = context[feature]


def select_each(strategy: Strategy, memory: Memory, stream: Stream, contexts: Floats, arms: Integers) -> None:
    for row in range(len(arms)):
        observe(memory, contexts[row])
        arms[row] = select(strategy, memory, stream)


def learn_each(strategy: Strategy, memory: Memory, contexts: Floats, arms: Integers, rewards: Floats) -> None:
    for row in range(len(arms)):
        observe(memory, contexts[row])
        learn(strategy, memory, arms[row], rewards[row])


def sum_probabilities(strategy: Strategy, memory: Memory, stream: Stream, draws: int, total: Floats) -> None:
    for _ in range(draws):
        strategy.probabilities(memory, stream)
        for arm in range(len(total)):
            total[arm] += memory.scores[arm]
