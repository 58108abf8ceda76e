from itertools import combinations, permutations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB

import networks
from nosomap import BayesNetClassifier, Discretiser, NosomapError
from nosomap.methods.network_scores import Counts


@pytest.fixture
def chain():
    """class -> a -> b -> c, with `site` and `noise` apart."""
    rng = np.random.default_rng(0)
    y = rng.choice(["no", "yes"], 400)
    a = (y == "yes") + rng.normal(0, 0.6, 400)
    b = a + rng.normal(0, 0.4, 400)
    site = np.where(rng.random(400) < 0.3 + 0.4 * (y == "yes"), "Li+OPT", "Li OPT")
    columns = {"a": a, "b": b, "c": b + rng.normal(0, 0.4, 400), "site": site}
    return pl.DataFrame(columns | {"noise": rng.normal(size=400)}), y


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_scores_and_posteriors_are_those_of_bnlearn(shared, name):
    rows, values = networks.reference(shared, name)
    assert networks.score_error(rows, values) < 1e-8
    assert networks.posterior_error(rows, values) < 1e-8


def test_bds_differs_from_bdeu_where_bnlearns_does(shared):
    rows, values = networks.reference(shared, "learning_test")
    network = networks.with_true_edges(rows.head(30), values, scoring="bds", prior_size=1)
    ours, theirs = (
        network.node_scores_[network.nodes_.index("D")],
        values["node_scores_first_30_rows"],
    )
    assert ours == pytest.approx(theirs["bds_iss1"]["D"], abs=1e-8)
    assert abs(ours - theirs["bde_iss1"]["D"]) > 1


@pytest.mark.parametrize("name", networks.NETWORKS)
@pytest.mark.parametrize("size", [1, 10])
def test_hill_climbing_gets_about_as_high_as_bnlearns(shared, name, size):
    rows, values = networks.reference(shared, name)
    network = networks.fitted(rows, values, structure="free", prior_size=size, max_parents=None)
    assert network.node_scores_.sum() >= values[f"hc_bde_iss{size}"]["score"] * 1.001


@pytest.mark.parametrize("scoring", ["bdeu", "bds"])
def test_no_single_move_improves_what_hill_climbing_finds(scoring):
    rng = np.random.default_rng(4)
    columns = (rng.integers(0, 2, (40, 6)) + rng.integers(0, 2, (40, 1))).cumsum(axis=1) // [
        1,
        2,
        3,
        4,
        5,
        6,
    ]
    codes, weights = Discretiser().fit_transform(columns), rng.integers(1, 4, 40)
    network = BayesNetClassifier(structure="free", scoring=scoring, max_parents=3)
    graph = network.fit(codes[:, 1:], codes[:, 0], weights).graph_
    counts = Counts(codes, codes.max(axis=0) + 1, weights, scoring, 10)

    def total(graph):
        if graph.sum(axis=0).max() > 3 or not nx.is_directed_acyclic_graph(nx.DiGraph(graph)):
            return -np.inf
        return sum(counts.score(node, np.flatnonzero(graph[:, node])) for node in range(6))

    assert graph.sum() >= 4
    assert total(graph) == pytest.approx(network.node_scores_.sum())
    for parent, child in permutations(range(6), 2):
        moved = graph.copy()
        moved[parent, child] ^= True
        assert total(moved) <= total(graph) + 1e-6
        moved[child, parent] |= graph[parent, child]
        assert total(moved) <= total(graph) + 1e-6


def test_the_naive_structure_is_naive_bayes():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (80, 4)), np.arange(80) % 2
    ours = BayesNetClassifier(structure="naive", prior_size=6).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(ours, CategoricalNB(alpha=1).fit(X, y).predict_proba(X))


def test_the_tree_is_the_maximum_spanning_one(chain):
    X, y = chain
    network = BayesNetClassifier(structure="tree").fit(X, y)
    codes, graph = dict(zip(X.columns, Discretiser().fit_transform(X).T, strict=True)), nx.Graph()
    for a, b in combinations(codes, 2):
        each = [
            (y == c).mean() * mutual_info_score(codes[a][y == c], codes[b][y == c]) for c in set(y)
        ]
        graph.add_edge(a, b, weight=sum(each))
    expected = [*nx.maximum_spanning_tree(graph).edges, *(("class", name) for name in codes)]
    assert set(map(frozenset, network.edges_)) == set(map(frozenset, expected))
    assert network.graph_.sum(axis=0).max() == 2


def test_only_the_connected_search_keeps_an_edge_on_a_random_class(chain):
    X, y = chain[0], np.random.default_rng(1).permutation(chain[1])
    free = BayesNetClassifier(structure="free", prior_size=1).fit(X, y)
    assert not any("class" in edge for edge in free.edges_)
    assert BayesNetClassifier(prior_size=1).fit(X, y).graph_[0].sum() == 1


@pytest.mark.parametrize("structure", ["connected", "free", "naive", "tree"])
def test_required_and_forbidden_edges_are_heeded(chain, structure):
    required = [("site", "class"), ("c", "noise")]
    forbidden = [("a", "b"), ("b", "a"), ("class", "c")]
    network = BayesNetClassifier(structure=structure, required=required, forbidden=forbidden)
    edges = network.fit(*chain).edges_
    assert set(required) <= set(edges)
    assert not set(forbidden) & set(edges)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(edges))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"required": [("a", "sight")]}, "Did you mean 'site'"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both required and forbidden"),
        ({"required": ("ab", "bc")}, "no edge"),
        ({"structure": "naiv"}, "Did you mean 'naive'"),
        ({"target": "a"}, "another name"),
    ],
)
def test_senseless_settings_are_explained(chain, settings, message):
    with pytest.raises(NosomapError, match=message):
        BayesNetClassifier(**settings).fit(*chain)


def test_pgmpy_gives_the_same_posteriors_and_reads_the_bif(chain):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    X, y = chain
    network = BayesNetClassifier(structure="tree", required=[("site", "a")]).fit(X, y)
    new = X.head(6).with_columns(site=pl.Series(["Li+OPT", "Li OPT", "unseen"] * 2))
    model = network.to_pgmpy()
    assert model.check_model()
    for codes, ours in zip(
        Discretiser().fit(X).transform(new), network.predict_proba(new), strict=True
    ):
        states = zip(X.columns, network.states_[1:], codes, strict=True)
        evidence = {name: str(levels[code]) for name, levels, code in states if code >= 0}
        theirs = VariableElimination(model).query(["class"], evidence, show_progress=False)
        np.testing.assert_allclose(ours, theirs.values, atol=1e-12)
    read = BIFReader(string=network.to_bif()).get_model()
    assert read.get_cpds("site").state_names["site"] == ["Li_OPT", "Li_OPT_"]
    for table in model.get_cpds():
        assert read.get_cpds(table.variable).variables == table.variables
        np.testing.assert_allclose(read.get_cpds(table.variable).values, table.values)


def test_bins_are_of_equal_count_and_keep_ties_together():
    X = np.column_stack([np.arange(9.0), [0] * 6 + [1, 2, 3], [5, 7] * 4 + [5]])
    coder = Discretiser().fit(X)
    assert coder.transform(X).T.tolist() == [
        [0, 0, 0, 1, 1, 1, 2, 2, 2],
        [0] * 6 + [1] * 3,
        [0, 1] * 4 + [0],
    ]
    assert coder.transform([[-50, 50, 50]]).tolist() == [[0, 1, 1]]
