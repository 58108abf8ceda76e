from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from nosomap import CodeEmbedder, DiagnosisClassifier, NosomapError
from nosomap.methods.baselines import (
    _STRENGTHS,
    BagOfCodesClassifier,
    CountClassifier,
    tuned_logistic,
)
from nosomap.methods.code_density import CodeDensity
from nosomap.methods.diagnosis_classifier import _side_by_side
from nosomap.methods.slot_classifier import SlotClassifier


def patients(count, seed, signal=True):
    """Codes from one of two themes. With `signal`, cases are mostly of theme A."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 2
    is_a = np.where(rng.random(count) < 0.9, y, 1 - y) if signal else rng.integers(0, 2, count)
    return [[f"{'BA'[a]}{n:02}" for n in rng.choice(20, 5, replace=False)] for a in is_a], y


@pytest.fixture(scope="module")
def embedder():
    return CodeEmbedder(8, random_state=0).fit(patients(1_500, 0)[0])


def test_codes_that_occur_together_lie_together(embedder):
    vectors = embedder.vectors_of(
        [f"{theme}{n:02}" for theme in "AB" for n in range(20)], unit=True
    )
    distances = cdist(vectors, vectors)
    assert distances[:20, :20].max() < distances[:20, 20:].min()


def test_pooling_is_the_mean_and_maximum_of_distinct_codes(embedder):
    a, b = embedder.vectors_of(["A01", "B02"], unit=True)
    found = embedder.transform([["A01", "B02", "A01"], [], ["never seen"], ("B02",)])
    expected = [[*(a + b) / 2, *np.maximum(a, b)], np.zeros(16), np.zeros(16), [*b, *b]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_seed_settles_the_vectors():
    X = patients(200, 1)[0]
    first, again, other = (CodeEmbedder(random_state=s).fit(X).vectors_ for s in (5, 5, 6))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("X", [["4019", "042"], [[4019, 42]], [["4019", 42]], [["4019"], None]])
def test_codes_must_be_lists_of_text(X):
    with pytest.raises(NosomapError, match="one list of codes per patient"):
        CodeEmbedder().fit(X)


def test_scoring_distinct_codes_equals_scoring_every_diagnosis(embedder):
    codes, counts = (
        ["A01", "A02", "B01", "rare", "rarer"],
        np.array([[3, 0, 5, 1, 2], [0, 4, 1, 0, 1]]),
    )
    asked = ["B01", "B07", "A01", "unknown"]
    found = CodeDensity(embedder, codes, counts.T.astype(float), 0.2, unit=False).log_counts(asked)
    for column, arm in enumerate(counts):
        every = embedder.vectors_of(np.repeat(codes, arm))
        expected = np.log(np.exp(-cdist(embedder.vectors_of(asked), every) / 0.2).sum(axis=1))
        np.testing.assert_allclose(found[:, column], expected, atol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda frozen: DiagnosisClassifier(),
        DiagnosisClassifier,
        lambda frozen: BagOfCodesClassifier(),
        lambda frozen: SlotClassifier(frozen, "x"),
        lambda frozen: SlotClassifier(frozen, "x+x_pdf", (80, 10)),
    ],
)
def test_a_model_learns_a_planted_signal(make, embedder):
    model = make(FrozenEstimator(embedder)).set_params(random_state=0).fit(*patients(600, 2))
    X, y = patients(600, 3)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.85
    assert model.predict_proba([[], ["never seen"]]).sum(axis=1) == pytest.approx([1, 1])


def test_a_training_patient_never_sees_its_own_label():
    """Each pair shares a code and a label, so a ratio that is not cross-fitted would be perfect."""
    X = [[f"{n // 2:04}", "shared"] for n in range(400)]
    y, pairs = np.arange(400) // 2 % 2, np.arange(400) // 2
    codes = sorted({code for row in X for code in row})
    scattered = CodeEmbedder.from_vectors(codes, np.random.default_rng(0).normal(size=(201, 32)))
    frozen = FrozenEstimator(scattered)

    def gain_from_ratios(groups):
        trees = DiagnosisClassifier(frozen, random_state=0).fit(X, y, groups).trees_
        gain = trees.feature_importance("gain")
        return gain[64:70].sum() / gain.sum()

    assert gain_from_ratios(pairs) < 0.3
    assert gain_from_ratios(None) > 0.6


def test_the_count_baseline_finds_a_hole():
    sizes = np.tile([6, 7, 14, 15], 50)
    X, y = [[str(n) for n in range(size)] for size in sizes], sizes % 2 == 0
    assert CountClassifier().fit(X, y).score(X, y) == 1


def test_branches_name_the_deciding_diagnoses(embedder):
    X, y = patients(600, 4, signal=False)
    X = [["A19" if label else "B19", *codes] for codes, label in zip(X, y, strict=True)]
    tree = SlotClassifier(FrozenEstimator(embedder), "x", random_state=0).fit(X, y)
    assert set(tree.branches(X, y, 11)) == {("A19", True, 300), ("B19", False, 300)}


def test_they_work_in_scikit_learn_tools():
    X, y = patients(300, 5)
    labels = np.array(["control", "ill"])[y]
    pipeline = make_pipeline(CodeEmbedder(random_state=0), LogisticRegression())
    for model in (pipeline, DiagnosisClassifier(random_state=0)):
        assert cross_val_score(model, X, labels, cv=2).min() > 0.8


def test_one_class_is_refused():
    with pytest.raises(NosomapError, match="two classes"):
        DiagnosisClassifier().fit([["a"]] * 20, [1] * 20)


@pytest.mark.parametrize(("rows", "signal"), [(150, 2), (600, 0.3), (600, 4), (2_000, 0)])
def test_the_tuned_regression_is_the_best_of_a_plain_search(rows, signal):
    rng = np.random.default_rng(rows)
    X = sparse.csr_array(1.0 * (rng.random((rows, 60)) < 0.15))
    y, folds = X @ rng.normal(0, signal, 60) + rng.logistic(size=rows) > 0, np.arange(rows) % 5
    exact = [LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10) for c in _STRENGTHS]
    held_out = partial(cross_val_predict, cv=PredefinedSplit(folds), method="predict_proba")
    losses = [log_loss(y, held_out(model, X, y)) for model in exact]
    found = tuned_logistic(X, y, folds)
    chosen = _STRENGTHS.index(found.C)
    assert losses[chosen] == pytest.approx(min(losses), abs=1e-4)
    expected = exact[chosen].fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found.predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize("rows", [0, 7, 25_000])
def test_blocks_are_joined_as_numpy_joins_them(rows):
    blocks = [np.random.default_rng(n).integers(-1, 2, (rows, n)) / 2 for n in (1, 4, 3)]
    joined = _side_by_side([blocks[0], sparse.csr_array(blocks[1]), blocks[2]], np.float32)
    np.testing.assert_array_equal(joined.toarray(), np.hstack(blocks))
