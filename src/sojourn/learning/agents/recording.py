"""Agents that keep past decisions, as rows of `Memory.history` that are reused in rotation."""

from sojourn._jit import helper
from sojourn.learning.agents.base import ROWS, Agent, Memory, Step
from sojourn.problems.environment import Layout, Scene

# A row holds the output taken, what followed, a number for the agent's own use, and how many actions were allowed.
# The code comes next, and then those actions.
TAKEN, REWARD, DISCOUNT, EXTRA, COUNT, CODE = range(6)

_MOST_NUMBERS = 2**24


class Recording(Agent):
    def capacity(self, layout: Layout) -> int:
        """How many rows it would like."""
        raise NotImplementedError

    def history_shape(self, layout: Layout) -> tuple[int, int]:
        return self.capacity(layout), CODE + self.approximator.width() + layout.actions

    def affordable(self, rows: int, layout: Layout) -> int:
        return max(2, min(rows, _MOST_NUMBERS // (CODE + self.approximator.width() + layout.actions)))

    def record(self, scene: Scene, memory: Memory, option: int, extra: float) -> None:
        """Add the present decision."""
        row, width = memory.history[slot(memory, memory.counters[ROWS])], self.approximator.width()
        memory.counters[ROWS] += 1
        row[TAKEN], row[EXTRA], row[COUNT] = self.output(scene, option), extra, scene.allowed[0]
        for index in range(width):
            row[CODE + index] = memory.code[index]
        for index in range(scene.allowed[0]):
            row[CODE + width + index] = scene.actions[index]

    def code_columns(self) -> slice:
        return slice(CODE, CODE + self.approximator.width())


@helper
def slot(memory: Memory, number: int) -> int:
    """The row that holds the decision with this number."""
    return number % len(memory.history)


@helper
def complete(memory: Memory, step: Step) -> None:
    """Write what followed the latest decision into its row."""
    row = memory.history[slot(memory, memory.counters[ROWS] - 1)]
    row[REWARD], row[DISCOUNT] = step.reward, step.discount
