"""Classic experiments, rerun and set beside reference values.

An experiment is a function from a seed to a `Reproduction`. To add one, list it in `EXPERIMENTS`.
"""

import importlib

from sojourn.errors import unknown
from sojourn.reports.reproduction import Check, Reproduction

__all__ = ["EXPERIMENTS", "Check", "Reproduction", "reproduce"]

# Each name's module, and what it shows. Its function has the same name, with underscores.
EXPERIMENTS = {
    "epsilon-greedy": ("bandits", "Greedy and epsilon-greedy play on the 10-armed testbed"),
    "binary-bandits": ("bandits", "Supervised learning, automata and action values on binary tasks A and B"),
    "optimistic": ("bandits", "Optimistic initial values against epsilon-greedy play"),
    "reinforcement-comparison": ("bandits", "Reinforcement comparison against action values"),
    "pursuit": ("bandits", "Pursuit against reinforcement comparison and epsilon-greedy play"),
    "temporal-difference": ("learning", "Q-learning, Sarsa and Sarsa(lambda) on the gridworld"),
    "pole-balancing": ("learning", "An actor-critic that learns from failure alone"),
    "mountain-car": ("learning", "Sarsa with tile coding, with and without traces"),
    "tictactoe": ("learning", "Learning on afterstates, against three opponents and against itself"),
    "inverse": ("learning", "Recovering a gridworld policy from demonstrations"),
}


def reproduce(name: str, seed: int = 0) -> Reproduction:
    """Run the experiment called `name`."""
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    module = importlib.import_module(f"sojourn.reports.{EXPERIMENTS[name][0]}")
    return getattr(module, name.replace("-", "_"))(seed)
