"""Strongly connected components and end components."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sojourn._arrays import Indices, Mask
from sojourn._jit import kernel
from sojourn.model.dynamics import Dynamics
from sojourn.solvers.graph.attractors import Graph

NO_COMPONENT = 2**32 - 1


class Components(NamedTuple):
    """Disjoint groups of states. Group `g` is `members[first[g] : first[g + 1]]`."""

    members: Indices
    first: Indices
    of_state: Indices
    """Each state's group, or `NO_COMPONENT`."""

    @property
    def size(self) -> int:
        return len(self.first) - 1

    def states(self) -> Mask:
        return self.of_state != NO_COMPONENT

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """Each state's entry of `per_group`, or zero outside the groups."""
        return np.append(per_group, np.zeros(1, per_group.dtype))[np.minimum(self.of_state, self.size)]

    def containing(self, states: Mask) -> Mask:
        """The members of the groups that contain one of `states`."""
        touched = np.zeros(self.size, bool)
        touched[self.of_state[states & self.states()]] = True
        return self.spread(touched)

    def group(self, number: int) -> Indices:
        return self.members[self.first[number] : self.first[number + 1]]


class _Search(NamedTuple):
    """The work arrays of a depth-first search. The last four are stacks."""

    rank: Indices
    path: Indices
    next_choice: Indices
    next_transition: Indices
    finished: Indices


def strong_components(dynamics: Dynamics, states: Mask, allowed: Mask) -> Components:
    """Among `states`, by `allowed` choices. Each component comes after all that it can reach."""
    size = int(np.count_nonzero(states))
    members, first = np.empty(size, np.uint32), np.zeros(size + 1, np.uint32)
    found = Components(members, first, np.full(len(states), NO_COMPONENT, np.uint32))
    rank = np.where(states, np.uint32(0), np.uint32(NO_COMPONENT))
    count = _tarjan(dynamics, allowed, _Search(rank, *np.empty((4, size), np.uint32)), np.empty(size, np.uint32), found)
    return found._replace(first=first[: count + 1])


def end_components(graph: Graph, allowed: Mask) -> tuple[Components, Mask]:
    """The largest sets of states that a policy can stay in for ever while visiting all, and the choices that do."""
    loops = allowed & ~graph.moving(allowed)
    staying = graph.moving(allowed)
    while True:
        # A state that cannot move on is a component by itself at best, so no other may enter it.
        staying = graph.cannot_avoid(~graph.states_of(staying), staying).avoiding
        found = strong_components(graph.dynamics, graph.states_of(staying | loops), staying)
        if not _drop_leaving(graph.dynamics, found, staying):
            return found, staying | loops


@kernel
def _tarjan(dynamics: Dynamics, allowed: Mask, search: _Search, own_rank: Indices, found: Components) -> int:
    """Tarjan's algorithm without recursion. Within a component, a state follows its descendants in the search.

    `rank` is 0 before a state's visit, then the earliest visit that it leads back to, and at last `NO_COMPONENT`.
    """
    rank, path, next_choice, next_transition, finished = search
    visits = waiting = placed = count = 0
    for root in range(len(rank)):
        depth = -1
        entering = root if rank[root] == 0 else -1
        while entering >= 0 or depth >= 0:
            if entering >= 0:
                depth += 1
                visits += 1
                path[depth] = entering
                rank[entering] = own_rank[depth] = visits
                next_choice[depth] = dynamics.first_choice[entering]
                next_transition[depth] = dynamics.first_transition[next_choice[depth]]
                entering = -1
            state, choice, transition = path[depth], int(next_choice[depth]), int(next_transition[depth])
            earliest = rank[state]
            while entering < 0 and choice < dynamics.first_choice[state + 1]:
                end = int(dynamics.first_transition[choice + 1])
                while allowed[choice] and transition < end:
                    successor = dynamics.successors[transition]
                    if rank[successor] == 0:
                        entering = int(successor)  # Its rank is read when the search comes back here.
                        break
                    earliest = min(earliest, rank[successor])
                    transition += 1
                if entering < 0:
                    choice, transition = choice + 1, end
            rank[state], next_choice[depth], next_transition[depth] = earliest, choice, transition
            if entering >= 0:
                continue
            finished[waiting] = state
            waiting += 1
            if earliest == own_rank[depth]:
                bottom = waiting
                while bottom > 0 and rank[finished[bottom - 1]] >= earliest:
                    bottom -= 1
                for place in range(bottom, waiting):
                    member = found.members[placed] = finished[place]
                    found.of_state[member] = count
                    rank[member] = NO_COMPONENT
                    placed += 1
                waiting = bottom
                count += 1
                found.first[count] = placed
            depth -= 1
    return count


@kernel
def _drop_leaving(dynamics: Dynamics, found: Components, staying: Mask) -> bool:
    """Remove the choices that may leave their component, and say whether there were any."""
    dropped = False
    for state in found.members:
        for choice in range(dynamics.first_choice[state], dynamics.first_choice[state + 1]):
            for transition in range(dynamics.first_transition[choice], dynamics.first_transition[choice + 1]):
                if staying[choice] and found.of_state[dynamics.successors[transition]] != found.of_state[state]:
                    staying[choice] = False
                    dropped = True
    return dropped
