"""Many runs on all cores, in memory that does not grow with their number."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sojourn._arrays import Floats
from sojourn._jit.records import BoundKernel, fields
from sojourn._parallel import run_all, thread_count
from sojourn._progress import Progress
from sojourn._random import stream_key
from sojourn.bandits.kernels import CHOICES, LUCK, Tile, Words, new_player, play_tile
from sojourn.bandits.problems import Problem, dimensions
from sojourn.bandits.results import Comparison, Curves
from sojourn.bandits.strategy import Strategy, check_strategy, label
from sojourn.errors import ModelError, unknown
from sojourn.learning.parameters import whole_number

MOST_PLAYS = 100_000_000

# Work is counted in arms looked at.
_TILE_WORK = 2**21  # A few milliseconds when compiled.
_INTERPRETED_WORK = 300_000  # About as long as loading Numba.


def simulate(
    problem: Problem,
    strategy: Strategy,
    plays: int = 1000,
    runs: int = 2000,
    seed: int | None = 0,
    *,
    compiled: bool | None = None,
) -> Curves:
    """Average `runs` independent runs of `plays` plays each.

    Large jobs are compiled, unless `compiled` says otherwise. The result is the same either way.
    """
    return compare(problem, {"": strategy}, plays, runs, seed, compiled=compiled)[""]


def compare(
    problem: Problem,
    strategies: Mapping[str, Strategy] | Iterable[Strategy],
    plays: int = 1000,
    runs: int = 2000,
    seed: int | None = 0,
    *,
    compiled: bool | None = None,
) -> Comparison:
    """Simulate several strategies on the same tasks with the same luck. A mapping gives them names."""
    listed = list(strategies.values() if isinstance(strategies, Mapping) else strategies)
    if not listed:
        raise ModelError("There are no strategies to compare.")
    for strategy in listed:
        _check_match(problem, strategy)
    names = list(strategies) if isinstance(strategies, Mapping) else [label(each) for each in listed]
    if len(set(names)) < len(names):
        raise ModelError(f"{max(names, key=names.count)} is listed twice.")
    plays, runs = whole_number("plays", plays, 1, MOST_PLAYS), whole_number("runs", runs, 1, 10**12)
    means, squares, products = _Experiment(problem, listed, plays, runs, seed, compiled).run()
    curves = [Curves(problem, *each, runs) for each in zip(listed, means, squares, strict=True)]
    return Comparison(dict(zip(names, curves, strict=True)), products)


def sweep(
    problem: Problem,
    strategy: Strategy,
    grid: Mapping[str, Iterable[Any]],
    plays: int = 1000,
    runs: int = 2000,
    seed: int | None = 0,
    *,
    compiled: bool | None = None,
) -> Comparison:
    """Compare `strategy` at every combination of the parameters in `grid`, such as {"epsilon": [0, 0.1]}."""
    _check_match(problem, strategy)
    for name, values in grid.items():
        if name not in fields(strategy):
            raise unknown("parameter", name, fields(strategy), f" of {type(strategy).__name__}")
        if not isinstance(values, Iterable):
            raise ModelError(f"Give a list of values for {name}, not {values!r}.")
    settings = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    variants = [dataclasses.replace(strategy, **setting) for setting in settings]
    return dataclasses.replace(compare(problem, variants, plays, runs, seed, compiled=compiled), swept=tuple(grid))


def _check_match(problem: Problem, strategy: Strategy) -> None:
    check_strategy(strategy, dimensions(problem)[1], "Use a problem that has them, such as LinearContextual.")
    paid, (lowest, highest, wording) = problem.rewards, strategy.rewards
    if paid and not lowest <= paid[0] <= paid[1] <= highest:
        raise ModelError(
            f"{type(strategy).__name__} needs each reward to be {wording}, "
            f"which {type(problem).__name__} does not keep to."
        )


class _Experiment:
    """Cuts the runs into blocks and the plays into spans. The cuts, and the order in which the tiles are
    pooled, depend on neither the threads nor the compiler, so neither changes a bit of the result."""

    def __init__(
        self,
        problem: Problem,
        strategies: Sequence[Strategy],
        plays: int,
        runs: int,
        seed: int | None,
        compiled: bool | None,
    ) -> None:
        arms, features = dimensions(problem)
        self.strategies, self.plays, self.runs = strategies, plays, runs
        self.keys = np.array([stream_key(seed, LUCK), stream_key(seed, CHOICES)])
        player = new_player(arms, features)
        work = 6 + arms * (1 + features)
        self.width = len(player.words)
        self.block = min(math.ceil(runs / 16), max(128, _TILE_WORK // (work * plays)), 2**18 // self.width or 1)
        self.span = min(plays, _TILE_WORK // (work * self.block) or 1, 2**14)

        examples = (player, self._tile(0, 0, self._paused(0)), self.keys, (0.0, 0.0))
        self.kernels = [BoundKernel(play_tile, (problem, each), examples, compiled) for each in strategies]
        if work * plays * runs * len(strategies) > _INTERPRETED_WORK:
            for kernel in self.kernels:
                kernel.compile()
        tiles_at_once = min(math.ceil(runs / self.block), thread_count() * (8 if self.width < 2**16 else 1))
        self.players = [player, *(new_player(arms, features) for _ in range(tiles_at_once - 1))]

        self.means, self.squares = np.zeros((2, len(strategies), 3, plays))

    def run(self) -> tuple[Floats, Floats, Floats]:
        """The means and sums of squares of the outcomes, and the sums of products of the final regrets."""
        count, wave = len(self.strategies), self.block * len(self.players)
        centre, products = np.zeros(count), np.zeros((count, count))
        with Progress("Playing", self.runs * self.plays * count) as self.progress:
            self.played = 0
            for start in range(0, self.runs, wave):
                firsts = range(start, min(start + wave, self.runs), self.block)
                regrets = [self._play_blocks(which, firsts) for which in range(count)]
                for first, *block in zip(firsts, *regrets, strict=True) if count > 1 else ():
                    _pool_products(first, np.array(block), centre, products)
        return self.means, self.squares, products

    def _play_blocks(self, which: int, firsts: range) -> list[Floats]:
        """Play the blocks that start at the runs `firsts`, and return each one's final regrets."""
        kernel, rewards = self.kernels[which], tuple(map(float, self.strategies[which].rewards[:2]))
        paused = [self._paused(first) for first in firsts]

        def play(job: tuple[int, int]) -> Tile:
            tile = self._tile(firsts[job[0]], job[1], paused[job[0]])
            kernel.call(self.players[job[0]], tile, self.keys, rewards)
            return tile

        for first_play in range(0, self.plays, self.span):
            jobs = [(slot, first_play) for slot in range(len(firsts))]
            span = np.s_[which, :, first_play : first_play + self.span]
            for tile in run_all(play, jobs) if kernel.compiled else map(play, jobs):
                _pool(tile, self.means[span], self.squares[span])
                self.played += len(tile.paused) * tile.means.shape[1]
                self.progress.update(self.played)
        return [words[:, -1].view(np.float64).copy() for words in paused]

    def _paused(self, first_run: int) -> Words:
        return np.zeros((min(self.block, self.runs - first_run), self.width), np.uint64)

    def _tile(self, first_run: int, first_play: int, paused: Words) -> Tile:
        return Tile(first_run, first_play, paused, *np.zeros((3, 3, min(self.span, self.plays - first_play))))


def _pool(tile: Tile, means: Floats, squares: Floats) -> None:
    """Add a tile to the statistics of the runs before it (Chan, Golub and LeVeque, 1979)."""
    share = len(tile.paused) / (tile.first_run + len(tile.paused))
    gap = tile.means - means
    means += share * gap
    squares += tile.squares + tile.first_run * share * gap * gap


def _pool_products(earlier: int, samples: Floats, centre: Floats, products: Floats) -> None:
    """The same for the products of deviations, given a row of samples for each strategy."""
    share, means = samples.shape[1] / (earlier + samples.shape[1]), samples.mean(axis=1)
    deviations, gap = samples - means[:, None], means - centre
    centre += share * gap
    products += np.einsum("ar,br->ab", deviations, deviations) + earlier * share * np.outer(gap, gap)
