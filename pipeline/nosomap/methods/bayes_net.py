"""A discrete Bayesian network over the features and the class."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from nosomap.arrays import Codes, Floats
from nosomap.errors import NosomapError, suggest
from nosomap.methods import network_search as search
from nosomap.methods.bif import bif_text
from nosomap.methods.discretise import UNSEEN, Discretiser, columns_of
from nosomap.methods.network_scores import Counts, Score
from nosomap.methods.weighted_classifier import WeightedClassifier

Structure = Literal["connected", "free", "naive", "tree", "given"]
Edges = Sequence[Sequence[str]]

_STRONG_EVIDENCE = 20
_MOST_UNSEEN = 50  # einsum has 52 labels


class BayesNetClassifier(WeightedClassifier):
    """Predicts the class by its exact posterior. Columns are coded by a `Discretiser`.

    `structure` is one of:
    - "connected": the class is a parent of each feature that `scoring` says it informs, and of at
      least one; hill climbing adds the other edges.
    - "free": hill climbing alone, which can leave the class with no edge.
    - "naive", "tree": naive Bayes, and the same augmented with a tree over the features.
    - "given": the `required` edges and no others.

    `required` and `forbidden` are (parent, child) pairs of names: the columns', or x0, x1 ..., and
    `target`. The Dirichlet prior of the score ("bdeu" or "bds") and of the estimates is worth
    `prior_size` samples. A level unseen in training is summed out.

    Hill climbing heeds `max_parents`, and an edge must raise the log score by `edge_cost`. By
    default that is 0 under "free". Under "connected" it is a Bayes factor of 20 for each edge that
    could have been chosen, since a needless parent splits small counts.

    Fitted, with the class as the first node: `nodes_`, `states_`, `graph_` ([parent, child]),
    `tables_` (a node's axis, then its parents'), `node_scores_` and `discretiser_`.
    """

    def __init__(
        self,
        *,
        structure: Structure = "connected",
        scoring: Score = "bdeu",
        prior_size: float = 10.0,
        max_parents: int | None = 2,
        edge_cost: float | None = None,
        bins: int = 3,
        required: Edges = (),
        forbidden: Edges = (),
        target: str = "class",
    ) -> None:
        self.structure = structure
        self.scoring = scoring
        self.prior_size = prior_size
        self.max_parents = max_parents
        self.edge_cost = edge_cost
        self.bins = bins
        self.required = required
        self.forbidden = forbidden
        self.target = target

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        for given, known in ((self.structure, Structure), (self.scoring, Score)):
            if given not in get_args(known):
                raise NosomapError(f"'{given}' is no option. {suggest(given, get_args(known))}")
        if not self.prior_size > 0:
            raise NosomapError(f"prior_size is {self.prior_size}. Give a positive number.")
        columns = columns_of(self, X, reset=True)
        classes, weights = self._labels(columns[0], y, sample_weight)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(len(columns))])
        if self.target in names:
            raise NosomapError(f"A column is named '{self.target}'. Give target another name.")
        self.nodes_ = [self.target, *names]
        self.discretiser_ = Discretiser(self.bins).learn(columns, weights)
        self.states_ = [self.classes_.astype(str), *self.discretiser_.states_]
        codes = np.column_stack([classes, self.discretiser_.codes(columns)])
        counts = Counts(codes, list(map(len, self.states_)), weights, self.scoring, self.prior_size)
        self.graph_ = self._structure(counts)
        families = [(node, parents) for node, *parents in self._families()]
        self.tables_ = [counts.estimate(*family) for family in families]
        self.node_scores_ = np.array([counts.score(*family) for family in families])
        return self

    def _structure(self, counts: Counts) -> search.Graph:
        graph, forbidden = constraints(self.nodes_, self.required, self.forbidden)
        if self.structure in ("naive", "tree"):
            graph = search.with_children(graph, forbidden, 0, np.ones(len(graph), bool))
        if self.structure == "tree":
            graph = search.with_tree(counts, graph, forbidden, 0)
        if self.structure == "connected":
            children = search.informative(counts, 0, ~forbidden[0])
            graph = search.with_children(graph, forbidden, 0, children)
        if self.structure in ("connected", "free"):
            limit = len(graph) if self.max_parents is None else self.max_parents
            graph = search.hill_climb(counts, graph, forbidden, limit, self._edge_cost())
        return graph

    def _edge_cost(self) -> float:
        if self.edge_cost is not None:
            return self.edge_cost
        candidates = len(self.nodes_) * (len(self.nodes_) - 1)
        return math.log(_STRONG_EVIDENCE * candidates) if self.structure == "connected" else 0.0

    def _families(self) -> list[list[int]]:
        return [[node, *np.flatnonzero(up).tolist()] for node, up in enumerate(self.graph_.T)]

    @property
    def edges_(self) -> list[tuple[str, str]]:
        return [(self.nodes_[a], self.nodes_[b]) for a, b in np.argwhere(self.graph_)]

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        features = self.discretiser_.codes(columns_of(self, X, reset=False))
        # Rows run down and classes across, so indexing a table gives rows x classes.
        states = [np.arange(len(self.classes_))[None], *features.T[:, :, None]]
        log_joint = np.zeros((len(features), len(self.classes_)))
        for family, table in zip(self._families(), self.tables_, strict=True):
            if 0 in family:
                log_joint += np.log(table[tuple(states[node] for node in family)])
        for row in np.flatnonzero((features == UNSEEN).any(axis=1)):
            log_joint[row] = self._summed_out(np.append(UNSEEN, features[row]))
        return np.asarray(softmax(log_joint, axis=1))

    def _summed_out(self, codes: Codes) -> Floats:
        """One row's log joint with each class, up to a constant."""
        label = {node: at for at, node in enumerate(np.flatnonzero(codes == UNSEEN).tolist())}
        if len(label) > _MOST_UNSEEN:
            raise NosomapError(
                f"A sample has {len(label) - 1} levels unseen in training. "
                "Spell the levels as the training data did."
            )
        log_joint, factors = np.zeros(len(self.classes_)), [np.ones(len(self.classes_)), [0]]
        for family, table in zip(self._families(), self.tables_, strict=True):
            factor = table[tuple(slice(None) if at in label else codes[at] for at in family)]
            axes = [label[node] for node in family if node in label]
            if axes == [0]:
                log_joint += np.log(factor)
            elif axes:
                factors += [factor, axes]
        return np.asarray(log_joint + np.log(np.einsum(*factors, [0], optimize="greedy")))  # type: ignore[call-overload]

    def to_pgmpy(self) -> Any:
        """The network as a `DiscreteBayesianNetwork`, for queries with any evidence."""
        check_is_fitted(self)
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork

        model = DiscreteBayesianNetwork()
        model.add_nodes_from(self.nodes_)
        model.add_edges_from(self.edges_)
        for family, table in zip(self._families(), self.tables_, strict=True):
            node, *parents = (self.nodes_[at] for at in family)
            states = {self.nodes_[at]: self.states_[at].tolist() for at in family}
            values = table.reshape(len(table), -1)
            model.add_cpds(TabularCPD(node, len(table), values, parents, table.shape[1:], states))
        return model

    def to_bif(self) -> str:
        """The network as BIF text. Names keep only the characters that every reader takes."""
        check_is_fitted(self)
        return bif_text(self.nodes_, self.states_, self._families(), self.tables_)


def constraints(
    nodes: Sequence[str], required: Edges, forbidden: Edges
) -> tuple[search.Graph, search.Graph]:
    """The required and the forbidden edges as graphs, once they are found to make sense."""
    graphs = np.zeros((2, len(nodes), len(nodes)), bool)
    for graph, edges in zip(graphs, (required, forbidden), strict=True):
        for edge in edges:
            if isinstance(edge, str) or len(edge) != 2:
                raise NosomapError(f"{edge!r} is no edge. Give pairs of a parent and a child.")
            for name in edge:
                if name not in nodes:
                    raise NosomapError(f"An edge names no node, '{name}'. {suggest(name, nodes)}")
            graph[nodes.index(edge[0]), nodes.index(edge[1])] = True
    if len(both := np.argwhere(graphs[0] & graphs[1])):
        parent, child = (nodes[at] for at in both[0].tolist())
        raise NosomapError(f"{parent} -> {child} is both required and forbidden. Drop one.")
    if (looped := search.descendants(graphs[0]).diagonal()).any():
        raise NosomapError(
            f"The required edges make a cycle through '{nodes[int(looped.argmax())]}'. Drop one."
        )
    return graphs[0], graphs[1]
