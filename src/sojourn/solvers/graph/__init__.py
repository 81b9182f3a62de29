"""Questions that depend only on which transitions are possible, so their answers are exact."""

from sojourn.solvers.graph.attractors import Graph, Region
from sojourn.solvers.graph.components import NO_COMPONENT, Components, end_components, strong_components

__all__ = ["NO_COMPONENT", "Components", "Graph", "Region", "end_components", "strong_components"]
