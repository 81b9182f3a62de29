"""`sojourn play`: a game against a player that has just taught itself."""

import sys
from typing import Annotated, Any

import numpy as np
import typer

from sojourn.errors import ModelError, unknown
from sojourn.learning import Run, agents, learn
from sojourn.problems import tictactoe


def command(
    game: Annotated[str, typer.Argument(help="The game: tictactoe.")],
    second: Annotated[bool, typer.Option("--second", help="Let the learner move first.")] = False,
    games: Annotated[int, typer.Option(help="How many games it first plays against itself.")] = 100_000,
    hints: Annotated[bool, typer.Option("--hints", help="Show what the learner thinks of each of your moves.")] = False,
    seed: Annotated[int | None, typer.Option(help="Fixes its training and its choice among equal moves.")] = None,
) -> None:
    """Play against a learner that has taught itself."""
    if game.lower().replace("-", "") != "tictactoe":
        raise unknown("game", game, ["tictactoe"])
    practice = tictactoe.TicTacToe("self", symmetries=True)
    player = learn(practice, agents.Afterstates(1.0, exploration=0.5), 1.0, episodes=games, seed=seed)
    rules, boards, random = tictactoe.rules(), list(tictactoe.boards()), np.random.default_rng(seed)
    print(f"I have played {games:,} games against myself. You are {'O' if second else 'X'}. Type q to stop.")
    position, is_yours = 0, not second
    while rules.standing[position] == tictactoe.OPEN:
        if is_yours:
            cell = _ask(boards[position], _hints(player, position) if hints else "")
        else:
            cell = int(random.choice(np.array(player.best_actions(position))))
            print(f"I take {cell + 1}.")
        position, is_yours = int(rules.moves[position, cell]), not is_yours
    verdict = "A draw." if rules.standing[position] == tictactoe.DRAWN else "I win." if is_yours else "You win."
    print(f"{_picture(boards[position])}\n{verdict}")


def _picture(board: str) -> str:
    cells = [str(cell + 1) if mark == "." else mark for cell, mark in enumerate(board)]
    return "\n" + "---+---+---\n".join(f" {' | '.join(cells[start : start + 3])}\n" for start in (0, 3, 6))


def _hints(player: Run, position: int) -> str:
    values: dict[Any, float] = player.action_values(position)
    listed = "  ".join(f"{cell + 1}: {value:z.2g}" for cell, value in values.items())
    return f"From -1, a loss, to 1, a win:  {listed}\n"


def _ask(board: str, hints: str) -> int:
    free = [str(cell + 1) for cell, mark in enumerate(board) if mark == "."]
    print(f"{_picture(board)}\n{hints}", end="")
    while True:
        print("Your move: ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            raise ModelError("The input ended before the game did.")
        if (answer := line.strip().lower()) in ("q", "quit"):
            raise typer.Exit
        if answer in free:
            return int(answer) - 1
        print(f"Choose a free cell: {', '.join(free)}.")
