"""Pictures. Each function returns a Matplotlib figure, which a notebook shows and `save` writes."""

from sojourn.plots.bandits import bandit_curves, bandit_sweep
from sojourn.plots.figures import save
from sojourn.plots.learning import learning_curves

__all__ = ["bandit_curves", "bandit_sweep", "learning_curves", "save"]
