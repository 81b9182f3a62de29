"""Driving the loop in short bursts, which gives progress, Ctrl-C, checkpoints and a watch for divergence."""

import math
import time
from functools import partial
from pathlib import Path

import numpy as np

from sojourn._parallel import run_all
from sojourn._progress import Progress
from sojourn.errors import NotConverged
from sojourn.learning.agents.base import STEPS, Agent
from sojourn.learning.checkpoints import Checkpoint
from sojourn.learning.loop import Learner, clock
from sojourn.learning.task import Stepper

_BURST_SECONDS = 0.02
_WATCH_SECONDS = 0.5
_CHECKPOINT_SECONDS = 30.0
_INTERPRETED_STEPS = 10_000  # About as long as loading Numba.


class Diverged(NotConverged):
    """The learned values have left the range that the rewards allow."""


def train(stepper: Stepper, agent: Agent, checkpoint: Checkpoint | None = None, title: str = "Learning") -> None:
    """Advance every run to the end of its budget. Where the bursts fall changes nothing in the result."""
    plan, learners = stepper.plan, stepper.learners
    if checkpoint and Path(checkpoint.path).exists():
        checkpoint.load()
    elif checkpoint:
        checkpoint.save()  # A path that cannot be written should fail before the work, not after.
    waiting = [run for run, learner in enumerate(learners) if clock(learner, plan) < plan.budget]
    if plan.budget * len(waiting) > _INTERPRETED_STEPS:
        stepper.kernel.compile()
    turns, watched, saved = 64, time.monotonic(), time.monotonic()
    with Progress(title, plan.budget * len(learners)) as progress:
        while waiting:
            active, start = waiting[: stepper.width], time.monotonic()
            run_all(partial(stepper.advance, turns=turns), active)
            now = time.monotonic()
            turns = max(1, int(turns * min(4.0, _BURST_SECONDS / max(now - start, 1e-9))))
            is_saving = checkpoint is not None and now - saved > _CHECKPOINT_SECONDS
            is_watching = is_saving or now - watched > _WATCH_SECONDS
            for run in active:
                if is_done := clock(learners[run], plan) >= plan.budget:
                    waiting.remove(run)
                if is_done or is_watching:
                    _require_stable(agent, learners[run], plan.discount)
                    watched = time.monotonic()
            if checkpoint and (is_saving or not waiting):
                checkpoint.save()
                saved = time.monotonic()
            spent = sum(clock(learners[run], plan) for run in waiting[: stepper.width])
            progress.update(plan.budget * (len(learners) - len(waiting)) + spent)


def _require_stable(agent: Agent, learner: Learner, discount: float) -> None:
    memory = learner.memory
    horizon = min(1 / (1 - discount) if discount < 1 else math.inf, memory.counters[STEPS])
    possible = memory.largest_reward[0] * horizon + abs(agent.initial)
    weights = memory.store.weights
    # Weights may exceed the values that they make, so leave a wide margin.
    if max(weights.max(), -weights.min()) <= 1e4 * (possible + 1) and np.isfinite(memory.second.weights).all():
        return
    cause = "The step size is probably too large: try one a tenth the size."
    if agent.off_policy and not agent.approximator.tabular:
        cause += (
            " If that does not help, the cause is learning off-policy from approximated estimates, "
            "which can diverge at any step size. Use an on-policy agent such as SarsaLambda."
        )
    elif getattr(agent, "trace_decay", 0) > 0:
        cause += " Traces magnify it, so a smaller trace_decay helps too."
    raise Diverged(
        f"{type(agent).__name__} diverged within {memory.counters[STEPS]:,} steps: its weights are far beyond "
        f"{possible:.3g}, the most that a value could be. {cause}"
    )
