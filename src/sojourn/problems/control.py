"""Pole balancing and the mountain car, with the equations of Gymnasium's CartPole-v1 and MountainCar-v0."""

import math

from sojourn._arrays import Floats
from sojourn._jit.records import check_switches
from sojourn._random import Stream, uniform
from sojourn.problems.environment import Environment, Layout, Outcome, Scene, Space, outcome

_GRAVITY = 9.8
_POLE_MASS = 0.1
_TOTAL_MASS = 1.1
_HALF_LENGTH = 0.5
_FORCE = 10.0
_TICK = 0.02
_TRACK = 2.4
_TILT = math.radians(12)


class _Deterministic(Environment):
    """Chance plays no part in a step, so the afterstate is the next state."""

    def step(self, scene: Scene, option: int, stream: Stream) -> Outcome:
        reward, ended = self.afterstate(scene, option, scene.observation)
        return outcome(reward, ended)


class CartPole(_Deterministic):
    """Push a cart left (0) or right (1) to keep a pole up.

    An observation is the cart's position and velocity, and the pole's angle and angular velocity. Every step earns
    1, or with `penalty` only failure counts, as -1.
    """

    penalty: bool = False

    def __post_init__(self) -> None:
        check_switches(self, "penalty")

    def layout(self) -> Layout:
        # Velocities have no limit. A pole that is still up keeps within these.
        space = Space((-_TRACK, -4.0, -_TILT, -4.0), (_TRACK, 4.0, _TILT, 4.0))
        return Layout(space, actions=2, max_steps=500, afterstates=space)

    def reset(self, scene: Scene, stream: Stream) -> None:
        for index in range(4):
            scene.observation[index] = 0.1 * uniform(stream) - 0.05

    def afterstate(self, scene: Scene, option: int, out: Floats) -> tuple[float, bool]:
        now = scene.observation
        position, velocity, angle, spin = now[0], now[1], now[2], now[3]
        sine, cosine = math.sin(angle), math.cos(angle)
        push = ((_FORCE if option == 1 else -_FORCE) + _POLE_MASS * _HALF_LENGTH * spin * spin * sine) / _TOTAL_MASS
        inertia = _HALF_LENGTH * (4.0 / 3.0 - _POLE_MASS * cosine * cosine / _TOTAL_MASS)
        turning = (_GRAVITY * sine - cosine * push) / inertia
        out[0] = position + _TICK * velocity
        out[1] = velocity + _TICK * (push - _POLE_MASS * _HALF_LENGTH * turning * cosine / _TOTAL_MASS)
        out[2] = angle + _TICK * spin
        out[3] = spin + _TICK * turning
        failed = abs(out[0]) > _TRACK or abs(out[2]) > _TILT
        return (-1.0 if failed else 0.0) if self.penalty else 1.0, failed


class MountainCar(_Deterministic):
    """Drive left (0), coast (1) or drive right (2) out of a valley, with an engine too weak to climb it.

    An observation is the position and the velocity. Every step earns -1.
    """

    def layout(self) -> Layout:
        space = Space((-1.2, -0.07), (0.6, 0.07))
        return Layout(space, actions=3, max_steps=200, afterstates=space)

    def reset(self, scene: Scene, stream: Stream) -> None:
        scene.observation[0] = 0.2 * uniform(stream) - 0.6
        scene.observation[1] = 0.0

    def afterstate(self, scene: Scene, option: int, out: Floats) -> tuple[float, bool]:
        position, velocity = scene.observation[0], scene.observation[1]
        velocity = min(max(velocity + ((option - 1) * 0.001 - 0.0025 * math.cos(3.0 * position)), -0.07), 0.07)
        position = min(max(position + velocity, -1.2), 0.6)
        out[0] = position
        out[1] = 0.0 if position == -1.2 and velocity < 0.0 else velocity
        return -1.0, position >= 0.5 and velocity >= 0.0
