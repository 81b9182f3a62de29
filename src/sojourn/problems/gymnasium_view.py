"""A compiled environment behind Gymnasium's interface. Importing this module imports Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from sojourn._random import new_stream
from sojourn.errors import ModelError
from sojourn.problems.environment import Environment, new_scene


class GymnasiumView(gymnasium.Env):  # type: ignore[misc]
    """An action that is not allowed is replaced by the first that is. `info["action_mask"]` tells which are.

    Observations are clipped to the environment's ranges. `scene` holds them unclipped.
    """

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        layout = environment.layout()
        self.scene, self._max_steps = new_scene(layout), layout.max_steps
        low, high, whole = layout.observations
        if whole and len(low) == 1:
            self.observation_space = gymnasium.spaces.Discrete(int(high[0] - low[0]) + 1, start=int(low[0]))
        else:
            kind = np.int64 if whole else np.float64
            self.observation_space = gymnasium.spaces.Box(np.array(low, kind), np.array(high, kind), dtype=kind)
        self.action_space = gymnasium.spaces.Discrete(layout.actions)
        name, arguments = f"sojourn/{type(environment).__name__}-v0", {"environment": environment}
        self.spec = EnvSpec(name, type(self), max_episode_steps=layout.max_steps, kwargs=arguments)
        self._steps: int | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._stream = new_stream(self.np_random.integers(2**63))
        self.environment.reset(self.scene, self._stream)
        self._steps = 0
        return self._observation(), self._info()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("Call reset before step, and again when an episode has ended.")
        if not self.action_space.contains(action):
            raise ModelError(f"An action is a number from 0 to {self.action_space.n - 1}, not {action!r}.")
        option = int((self.scene.actions[: self.scene.allowed[0]] == action).argmax())
        outcome = self.environment.step(self.scene, option, self._stream)
        truncated = self._steps + 1 >= self._max_steps
        self._steps = None if outcome.ended else self._steps + 1
        info = self._info() | {"duration": float(outcome.duration)}
        return self._observation(), float(outcome.reward), bool(outcome.ended), truncated, info

    def _observation(self) -> Any:
        space = self.observation_space
        if isinstance(space, gymnasium.spaces.Discrete):
            return int(self.scene.observation[0])
        return self.scene.observation.clip(space.low, space.high).astype(space.dtype)

    def _info(self) -> dict[str, Any]:
        mask = np.zeros(self.action_space.n, np.int8)
        mask[self.scene.actions[: self.scene.allowed[0]]] = 1
        return {"action_mask": mask}
