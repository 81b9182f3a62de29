"""Three small teaching examples. The robot and the gridworld are from chapter 3 of Sutton and Barto."""

import numpy as np

from sojourn.model import MDP, MRP


def workday() -> MRP:
    """A lecturer drifts between five activities."""
    states = ["Teach", "Office Hour", "Make Lecture Slides", "Fix Lecture Errors", "Pub"]
    transitions = [
        [0, 0.3, 0.3, 0.3, 0.1],
        [0, 0, 0.4, 0.4, 0.2],
        [0, 0.5, 0, 0.2, 0.3],
        [0, 0.3, 0, 0.5, 0.2],
        [0.1, 0, 0, 0, 0.9],
    ]
    rewards = [
        [0, 0.1, 0.1, -2, 5],
        [0, 0, 0.1, -2, 3],
        [0, 0.1, 0, -2, 3],
        [0, 0.1, 0, -2, 3],
        [-0.5, 0, 0, 0, -1],
    ]
    return MRP(transitions, rewards, states=states, initial="Teach")


def recycling_robot(alpha: float = 0.8, beta: float = 0.4, search: float = 2, wait: float = 1) -> MDP:
    """A robot collects cans, and is rescued at a cost of 3 if a search drains its battery.

    A search leaves a high battery high with probability `alpha`, and does not drain a low one with probability
    `beta`. `search` and `wait` are the cans that those actions bring.
    """
    pairs = {
        ("high", "search"): ([alpha, 1 - alpha], [search, search]),
        ("high", "wait"): ([1, 0], [wait, wait]),
        ("low", "search"): ([1 - beta, beta], [-3, search]),
        ("low", "wait"): ([0, 1], [wait, wait]),
        ("low", "recharge"): ([1, 0], [0, 0]),
    }
    states, actions = zip(*pairs, strict=True)
    transitions, rewards = zip(*pairs.values(), strict=True)
    return MDP.from_pairs(transitions, rewards, states, actions, initial="high")


def gridworld() -> MDP:
    """A 5 by 5 grid of (row, column) from the top left. Two cells pay and teleport, and the edge costs 1."""
    cells = list(np.ndindex(5, 5))
    moves = {"up": (-1, 0), "down": (1, 0), "right": (0, 1), "left": (0, -1)}
    teleports = {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}
    transitions, rewards = np.zeros((25, 4, 25)), np.zeros((25, 4))
    for state, (row, column) in enumerate(cells):
        for action, (down, right) in enumerate(moves.values()):
            beside = row + down, column + right
            arrival, reward = teleports.get((row, column), (beside, 0) if beside in cells else ((row, column), -1))
            transitions[state, action, cells.index(arrival)], rewards[state, action] = 1, reward
    return MDP(transitions, rewards, states=cells, actions=moves)
