"""Actor-critic with eligibility traces (Barto, Sutton and Anderson, 1983; Sutton and Barto, section 13.5)."""

import math
from dataclasses import field

from sojourn._jit.records import current
from sojourn._random import Stream, categorical
from sojourn.learning.agents.base import STEPS, Agent, Memory, Step
from sojourn.learning.exploration import softmax
from sojourn.learning.parameters import POSITIVE, PROBABILITY, check_numbers
from sojourn.learning.schedules import Schedule, check_settings
from sojourn.problems.environment import Environment, Scene


class ActorCritic(Agent):
    """A critic learns state values by TD(λ), and its errors move the preferences of a softmax policy.

    The actor's errors are measured against the largest reward so far, so its step size suits rewards of any scale.
    """

    actor_step_size: float | Schedule = field(default=0.3, kw_only=True)
    trace_decay: float = field(default=0.8, kw_only=True)
    actor_trace_decay: float = field(default=0.8, kw_only=True)

    two_functions = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_settings(self, actor_step_size=POSITIVE)
        check_numbers(self, trace_decay=PROBABILITY, actor_trace_decay=PROBABILITY)

    def look(self, environment: Environment, scene: Scene, memory: Memory) -> None:
        self.approximator.encode(scene.observation, memory.code)
        self.approximator.values(memory.second, memory.code, scene.actions[: scene.count[0]], memory.values)

    def choose(self, environment: Environment, scene: Scene, memory: Memory, stream: Stream) -> int:
        chances = memory.chances[: scene.count[0]]
        softmax(memory.values[: scene.count[0]], 1.0, chances)
        return categorical(stream, chances)

    def update(self, scene: Scene, memory: Memory, option: int, step: Step, stream: Stream) -> None:
        critic, actor = memory.store, memory.second
        target = step.reward + step.discount * self.approximator.value(critic, memory.code, 0)
        error = target - self.approximator.value(critic, memory.previous, 0)
        decay = 0.0 if step.last else step.discount
        self.approximator.follow(critic, error, decay * self.trace_decay)
        self.approximator.follow(actor, error / (memory.largest_reward[0] or 1.0), decay * self.actor_trace_decay)

    def commit(self, scene: Scene, memory: Memory, option: int, last: bool) -> None:
        if last:
            return
        self.keep(scene, memory, option)
        self.approximator.mark(memory.store, memory.code, 0, 1.0, self.rate(memory, memory.code, 0, 1.0), True)
        rate = self.approximator.share() * current(self.actor_step_size, float(memory.counters[STEPS]))
        for each in range(scene.count[0]):
            slope = (1.0 if each == option else 0.0) - memory.chances[each]  # Of log π(option), by each preference.
            self.approximator.mark(memory.second, memory.code, scene.actions[each], slope, rate, False)

    def judge(self, environment: Environment, scene: Scene, memory: Memory) -> float:
        self.look(environment, scene, memory)
        entry = self.approximator.entry(memory.code, 0)
        is_unseen = entry >= 0 and memory.visits[entry] == 0.0
        return -math.inf if is_unseen else self.approximator.value(memory.store, memory.code, 0)
