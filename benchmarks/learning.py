"""Time learning beside bettermdptools and gymnax, and measure what an agent adds to a Gymnasium step.

    python benchmarks/learning.py [lake] [car] [gymnasium]

The peers are installed separately. Each figure is the best of three, after compilation.
"""

import contextlib
import io
import os
import sys
import time

import gymnasium
import numpy as np

import sojourn as sj
from sojourn import agents

CORES = len(os.sched_getaffinity(0))


def rate(work):
    """Steps a second, where `work` returns how many it took."""
    best = 0.0
    for _ in range(3):
        start = time.perf_counter()
        best = max(best, work() / (time.perf_counter() - start))
    return best


def ours(environment, agent, discount, steps, runs):
    return rate(lambda: sum(run.steps for run in sj.learn(environment, agent, discount, steps, runs=runs)))


def report(name, peer, environment, agent, discount):
    print(f"  {name:16}{peer:14,.0f} steps/s")
    for runs in (1, CORES):
        speed = ours(environment, agent, discount, 10**7, runs)
        print(f"  {f'Sojourn, runs={runs}':16}{speed:14,.0f} steps/s  {speed / peer:,.1f} times")


class Counting(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        return self.env.step(action)


def lake():
    from bettermdptools.algorithms.rl import RL

    def peer():
        env = Counting(gymnasium.make("FrozenLake8x8-v1"))
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            RL(env).q_learning(gamma=0.99, n_episodes=500)
        return env.steps

    print("Q-learning on FrozenLake 8x8")
    report("bettermdptools", rate(peer), "FrozenLake8x8-v1", agents.QLearning(), 0.99)


def car():
    import gymnax
    import jax

    env, parameters = gymnax.make("MountainCar-v0")

    def rollout(key, steps):
        def step(state, key):
            acting, moving = jax.random.split(key)
            return env.step(moving, state, jax.random.randint(acting, (), 0, 3), parameters)[1], None

        # Asking for the last position keeps the compiler from dropping the physics. The rewards are constant.
        return jax.lax.scan(step, env.reset(key, parameters)[1], jax.random.split(key, steps))[0].position

    def batched(batch):
        play = jax.jit(jax.vmap(lambda key: rollout(key, 2**21 // batch)))
        keys = jax.random.split(jax.random.key(0), batch)
        return rate(lambda: len(play(keys).block_until_ready()) * (2**21 // batch))

    print("Random actions on the mountain car (gymnax at its best batch size, on all cores)")
    report("gymnax", max(map(batched, (256, 4096))), sj.problems.MountainCar(), agents.Random(), 1.0)


def overhead():
    """On an environment that does next to nothing, so that its own noise does not hide the agent's time."""

    class Ring(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(64), gymnasium.spaces.Discrete(4)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.place = 0
            return 0, {}

        def step(self, action):
            self.place += 1
            return self.place, 1.0, self.place == 63, False, {}

    def bare(env, steps):
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(4, size=steps).tolist():
            if any(env.step(action)[2:4]):
                env.reset()
        return steps

    print("Microseconds a step on Gymnasium")
    for name, env in {"a ring": Ring(), "FrozenLake 8x8": gymnasium.make("FrozenLake8x8-v1")}.items():
        alone, learning = rate(lambda: bare(env, 50_000)), ours(env, agents.QLearning(), 0.99, 50_000, 1)  # noqa: B023
        print(f"  {name:16}alone {1e6 / alone:5.2f}, with Q-learning {1e6 / learning:5.2f}")


if __name__ == "__main__":
    benchmarks = {"lake": lake, "car": car, "gymnasium": overhead}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
