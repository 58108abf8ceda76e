"""A replicate of the response study as one would write it with scikit-learn and pgmpy."""

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.svm import SVC

TOP, COMPONENTS = 1_000, 10


def plain_replicate(X, y, split, on_genes):
    """Each model's AUC. There is no plaid: principal components stand for the biclusters.

    The SVM and the forest see the selected genes if `on_genes`, and otherwise the components.
    """
    train, test, labels, weights = X[split.train], X[split.test], y[split.train], split.weights
    pls = PLSRegression(2).fit(train, labels)
    explained = pls.y_loadings_[0] ** 2 * (pls.x_scores_**2).sum(axis=0)
    top = np.argsort(-(pls.x_weights_**2 @ explained))[:TOP]
    scaler = StandardScaler().fit(train[:, top])
    genes = [scaler.transform(rows[:, top]) for rows in (train, test)]
    pca = PCA(COMPONENTS, svd_solver="full").fit(genes[0])
    components = [pca.transform(rows) for rows in genes]
    train, test = genes if on_genes else components
    forest = RandomForestClassifier(500, random_state=split.seed).fit(train, labels, weights)
    scores = {
        "bayes_net": _network(*components, labels, weights.astype(int)),
        "svm": SVC(class_weight="balanced").fit(train, labels, weights).decision_function(test),
        "forest": forest.predict_proba(test)[:, 1],
    }
    return {model: roc_auc_score(y[split.test], score) for model, score in scores.items()}


def _network(train, test, labels, copies):
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    bins = KBinsDiscretizer(3, encode="ordinal").fit(train)
    names = [f"pc{at}" for at in range(COMPONENTS)]
    rows = pd.DataFrame(bins.transform(train).astype(int), columns=names).assign(y=labels * 1)
    rows = rows.loc[rows.index.repeat(copies)].astype("category")
    search = HillClimbSearch("bdeu", max_indegree=2, return_type="dag", show_progress=False)
    network = DiscreteBayesianNetwork(search.fit(rows).causal_graph_.edges())
    network.add_nodes_from(rows.columns)
    network.fit(rows, DiscreteBayesianEstimator(prior_type="BDeu", equivalent_sample_size=10))
    # Straight from the tables, since pgmpy's own inference would only slow the peer down.
    states = dict(zip(names, bins.transform(test).astype(int).T, strict=True))
    log_odds = np.zeros(len(test))
    for table in network.get_cpds():
        for state, sign in ((1, 1), (0, -1)):
            cell = tuple(states.get(node, state) for node in table.variables)
            log_odds += sign * np.log(table.values[cell])
    return log_odds
