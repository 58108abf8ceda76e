"""Each job as one would write it with the usual libraries."""

import gzip

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler, normalize
from sklearn.svm import SVC

TOP, COMPONENTS = 1_000, 10


def xpysom(rows, xp):
    from xpysom import XPySom

    som = XPySom(20, 20, rows.shape[1], random_seed=0, xp=xp)
    som.train(rows, 30)
    return som


def minisom(rows):
    from minisom import MiniSom

    MiniSom(20, 20, rows.shape[1], sigma=5, random_seed=0).train(rows, 30, use_epochs=True)


def cleanlab(X, given, seed):
    from cleanlab.filter import find_label_issues

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    probabilities = cross_val_predict(model, X, given, cv=folds, method="predict_proba")
    doubted = find_label_issues(given, probabilities, n_jobs=1)
    return np.where(doubted, probabilities.argmax(axis=1), given)


def vip(X, y):
    pls = PLSRegression(2).fit(X, y)
    explained = pls.y_loadings_[0] ** 2 * (pls.x_scores_**2).sum(axis=0)
    return np.sqrt(X.shape[1] * pls.x_weights_**2 @ explained / explained.sum())


def network(train, labels, test, copies=1):
    """The log odds of the test rows."""
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    bins = KBinsDiscretizer(3, encode="ordinal").fit(train)
    names = [f"x{at}" for at in range(train.shape[1])]
    rows = pd.DataFrame(bins.transform(train).astype(int), columns=names).assign(y=labels * 1)
    rows = rows.loc[rows.index.repeat(copies)].astype("category")
    search = HillClimbSearch("bdeu", max_indegree=2, return_type="dag", show_progress=False)
    fitted = DiscreteBayesianNetwork(search.fit(rows).causal_graph_.edges())
    fitted.add_nodes_from(rows.columns)
    fitted.fit(rows, DiscreteBayesianEstimator(prior_type="BDeu", equivalent_sample_size=10))
    # Straight from the tables, since pgmpy's own inference would only slow the peer down.
    states = dict(zip(names, bins.transform(test).astype(int).T, strict=True))
    log_odds = np.zeros(len(test))
    for table in fitted.get_cpds():
        for state, sign in ((1, 1), (0, -1)):
            cell = tuple(states.get(node, state) for node in table.variables)
            log_odds += sign * np.log(table.values[cell])
    return log_odds


def _reduced(train, labels, test):
    """Both parts' selected genes, and their principal components, which stand for biclusters."""
    top = np.argsort(-vip(train, labels))[:TOP]
    scaler = StandardScaler().fit(train[:, top])
    genes = [scaler.transform(rows[:, top]) for rows in (train, test)]
    pca = PCA(COMPONENTS, svd_solver="full").fit(genes[0])
    return genes, [pca.transform(rows) for rows in genes]


def response_model(train, labels, test):
    train, test = _reduced(train, labels, test)[1]
    return network(train, labels, test)


def replicate(X, y, split, on_genes):
    """Each model's AUC. The SVM and the forest see the genes if `on_genes`, or else components."""
    labels, weights = y[split.train], split.weights
    genes, components = _reduced(X[split.train], labels, X[split.test])
    train, test = genes if on_genes else components
    forest = RandomForestClassifier(500, random_state=split.seed).fit(train, labels, weights)
    scores = {
        "bayes_net": network(components[0], labels, components[1], weights.astype(int)),
        "svm": SVC(class_weight="balanced").fit(train, labels, weights).decision_function(test),
        "forest": forest.predict_proba(test)[:, 1],
    }
    return {model: roc_auc_score(y[split.test], score) for model, score in scores.items()}


def embedded(lists, epochs, more=()):
    """The mean and maximum unit vector of `lists`, and then of `more`. It trains on every core."""
    from gensim.models import Word2Vec

    from nosomap.compute.threads import thread_budget

    settings = {"sg": 1, "window": 10, "shrink_windows": False, "min_count": 2, "alpha": 0.05}
    words = Word2Vec(lists, vector_size=32, epochs=epochs, workers=thread_budget(), **settings).wv
    vectors = np.vstack([normalize(words.vectors), np.zeros(32)])
    each = (vectors[[words.key_to_index.get(code, -1) for code in own]] for own in (*lists, *more))
    return np.array([np.append(own.mean(axis=0), own.max(axis=0)) for own in each])


def diagnosis_model(train, labels, test):
    """Boosted trees on pooled vectors and the commonest codes, with no kernel density."""
    bag = CountVectorizer(analyzer=list, max_features=400).fit(train).transform([*train, *test])
    X = np.hstack([embedded(train, 3, test), bag.toarray()])
    trees = HistGradientBoostingClassifier(random_state=0).fit(X[: len(train)], labels)
    return trees.predict_proba(X[len(train) :])[:, 1]


def unzipped(*files, into):
    for file in files:
        (into / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    return [into / file.stem for file in files]


def gaf_rows(file):
    with file.open() as lines:
        return [line.split("\t") for line in lines if line[0] != "!"]


def goatools(obo, gaf, measured, lists):
    from goatools.go_enrichment import GOEnrichmentStudy
    from goatools.obo_parser import GODag

    dag = GODag(str(obo), optional_attrs={"relationship"}, prt=None)
    terms = {gene: set() for gene in measured}
    for row in gaf_rows(gaf):
        if row[2].upper() in terms and row[4] in dag and "NOT" not in row[3]:
            terms[row[2].upper()].add(dag[row[4]].id)
    settings = {"relationships": {"part_of"}, "methods": ["fdr_bh"], "log": None}
    study = GOEnrichmentStudy(measured, terms, dag, **settings)
    return [study.run_study(chosen, prt=None) for chosen in lists]
