from sojourn.cli.answers import AnswerOptions
from sojourn.cli.asking import CriterionOptions, SolverOptions
from sojourn.cli.groups import with_groups
from sojourn.cli.loading import ModelOptions
from sojourn.solvers import solve


@with_groups
def command(loading: ModelOptions, asking: CriterionOptions, solver: SolverOptions, answer: AnswerOptions) -> None:
    """Find the best policy and its values, with proven bounds."""
    answer.check(loading.source)
    criterion, model = asking.criterion(), loading.load()
    answer.show(solve(model, criterion, **solver.arguments(model)))
