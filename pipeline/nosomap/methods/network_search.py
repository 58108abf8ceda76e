"""Finds a network's structure. A graph is a boolean matrix with `[parent, child]` set."""

import numpy as np
from scipy.special import xlogy

from nosomap.arrays import Array, Flags
from nosomap.methods.network_scores import Counts

Graph = Flags

# Gains closer than this are ties, which go to the first edge on every machine.
_TIE = 1e-7


def descendants(graph: Graph) -> Graph:
    """`[a, b]` is set where a path leads from a to b."""
    reach = graph.astype(np.float32)
    while True:
        further = np.minimum(reach + reach @ reach, 1)
        if (further == reach).all():
            return reach > 0
        reach = further


def hill_climb(
    counts: Counts, fixed: Graph, forbidden: Graph, max_parents: int, edge_cost: float
) -> Graph:
    """From the `fixed` edges, add, remove or reverse the best edge while the score rises."""
    graph, reach = fixed.copy(), descendants(fixed)
    allowed = ~forbidden & ~np.eye(len(graph), dtype=bool)
    gains = np.empty(graph.shape)

    def rescore(node: int) -> None:
        """What the node gains when each other one joins or leaves its parents."""
        parents = np.flatnonzero(graph[:, node]).tolist()
        gains[:, node] = -np.inf
        if len(parents) < max_parents:
            joined = counts.scores_with_each(node, parents) - edge_cost
            gains[:, node] = np.where(allowed[:, node] & ~graph[:, node], joined, -np.inf)
        for parent in parents:
            if not fixed[parent, node]:
                others = [other for other in parents if other != parent]
                gains[parent, node] = counts.score(node, others) + edge_cost
        gains[:, node] -= counts.score(node, parents)

    for node in range(len(graph)):
        rescore(node)
    while move := _best_move(graph, reach, gains):
        parent, child, reverses = move
        graph[parent, child] ^= True
        graph[child, parent] = reverses
        for node in (child, parent) if reverses else (child,):
            rescore(node)
        if graph[parent, child]:
            above, below = reach[:, parent].copy(), reach[child].copy()
            above[parent] = below[child] = True
            reach[above] |= below
        else:
            reach = descendants(graph)
    return graph


def _best_move(graph: Graph, reach: Graph, gains: Array) -> tuple[int, int, bool] | None:
    """(parent, child, whether to reverse the edge and not toggle it), among those with no cycle."""
    toggles = np.where(reach.T, -np.inf, gains).ravel()
    parents, children = np.nonzero(graph)
    reversals = gains[parents, children] + gains[children, parents]
    reversals[(graph[parents] & reach.T[children]).any(axis=1)] = -np.inf
    best = max(toggles.max(), reversals.max(initial=-np.inf))
    if best <= _TIE:
        return None
    if toggles[at := int((toggles > best - _TIE).argmax())] > best - _TIE:
        return *divmod(at, len(graph)), False
    at = int((reversals > best - _TIE).argmax())
    return int(parents[at]), int(children[at]), True


def with_children(graph: Graph, forbidden: Graph, parent: int, children: Flags) -> Graph:
    """The graph with an edge to each of the children, unless that is barred or makes a cycle."""
    graph = graph.copy()
    graph[parent] |= children & ~forbidden[parent] & ~descendants(graph)[:, parent]
    graph[parent, parent] = False
    return graph


def informative(counts: Counts, target: int, allowed: Flags) -> Flags:
    """The allowed nodes that an edge with the target would fit better, or else the nearest one."""
    gains = counts.scores_with_each(target, []) - counts.score(target, [])
    gains[target], gains[~allowed] = -np.inf, -np.inf
    return np.asarray((gains > _TIE) | (np.arange(len(gains)) == gains.argmax()))


def with_tree(counts: Counts, graph: Graph, forbidden: Graph, target: int) -> Graph:
    """Add the tree of most mutual information given the target (Friedman et al. 1997)."""
    graph, size = graph.copy(), len(graph)
    information = np.full((size, size), -np.inf)
    features = [node for node in range(size) if node != target]
    for at, one in enumerate(features):
        for other in features[:at]:
            joint = counts.joint([target, one, other])
            terms = joint, joint.sum(axis=(1, 2)), joint.sum(axis=1), joint.sum(axis=2)
            whole, given, first, second = (xlogy(term, term).sum() for term in terms)
            information[one, other] = information[other, one] = whole + given - first - second
    information[forbidden] = -np.inf
    # Prim's algorithm. A node that cannot be reached starts a tree of its own.
    waiting = np.arange(size) != target
    while waiting.any():
        orphans = waiting & ~graph[features].any(axis=0)
        open_edges = np.outer(~waiting, orphans) & ~descendants(graph).T
        offers = np.where(open_edges, information, -np.inf)
        offers[graph & np.outer(~waiting, waiting) & (np.arange(size) != target)[:, None]] = np.inf
        parent, child = np.unravel_index((offers >= offers.max() - _TIE).argmax(), offers.shape)
        if offers[parent, child] > -np.inf:
            graph[parent, child], waiting[child] = True, False
        else:
            waiting[waiting.argmax()] = False
    return graph
