from sojourn.cli.answers import AnswerOptions
from sojourn.cli.asking import CriterionOptions, SolverOptions
from sojourn.cli.groups import with_groups
from sojourn.cli.loading import ModelOptions
from sojourn.cli.policies import PolicyOption, load_policy
from sojourn.solvers import evaluate


@with_groups
def command(
    loading: ModelOptions,
    asking: CriterionOptions,
    solver: SolverOptions,
    answer: AnswerOptions,
    policy: PolicyOption = None,
) -> None:
    """Find the values of a given policy, with proven bounds."""
    answer.check(loading.source, *filter(None, [policy]))
    criterion, model = asking.criterion(), loading.load()
    answer.show(evaluate(model, load_policy(model, policy), criterion, **solver.arguments(model)))
