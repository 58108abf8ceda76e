"""word2vec over patients' diagnosis codes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nosomap.arrays import Floats
from nosomap.methods.code_lists import CodeLists, rows_in

_PAIRS_TO_TRAIN_ON = 20_000_000


class CodeEmbedder(TransformerMixin, BaseEstimator):
    """Skip-gram vectors for codes. X is one list of codes per patient.

    gensim's defaults suit prose. Here every code within `window` places counts equally, since
    their order means little, and a code needs only two patients. With `epochs=None` a small
    corpus gets more passes: 2 to 10. Training uses one thread, the only way that it repeats.

    Fitted: `codes_`, and `vectors_` of shape (codes, dimensions).
    """

    def __init__(
        self,
        dimensions: int = 32,
        *,
        window: int = 10,
        epochs: int | None = None,
        min_patients: int = 2,
        random_state: Any = None,
    ) -> None:
        self.dimensions = dimensions
        self.window = window
        self.epochs = epochs
        self.min_patients = min_patients
        self.random_state = random_state

    @classmethod
    def from_vectors(cls, codes: Sequence[str], vectors: Floats) -> Self:
        """A fitted embedder that holds vectors learned before."""
        embedder = cls(vectors.shape[1])
        embedder.codes_, embedder.vectors_ = np.array(codes, dtype=str), vectors
        return embedder

    def fit(self, X: Any, y: Any = None) -> Self:
        from gensim.models import Word2Vec

        lists = CodeLists.of(X)
        pairs = max(int(lists.sizes @ np.minimum(lists.sizes - 1, 2 * self.window)), 1)
        model = Word2Vec(
            vector_size=self.dimensions,
            sg=1,
            window=self.window,
            shrink_windows=False,
            min_count=self.min_patients,
            alpha=0.05,
            epochs=self.epochs or int(np.clip(round(_PAIRS_TO_TRAIN_ON / pairs), 2, 10)),
            workers=1,
            seed=check_random_state(self.random_state).randint(2**31),
        )
        corpus = lists.series.to_list()
        model.build_vocab(corpus)
        if len(model.wv):
            model.train(corpus, total_examples=len(corpus), epochs=model.epochs)
        self.codes_ = np.array(model.wv.index_to_key, dtype=str)
        self.vectors_: Floats = model.wv.vectors
        return self

    def vectors_of(self, codes: Sequence[str], *, unit: bool = False) -> Floats:
        """Shape (codes, dimensions), scaled to length 1 if `unit`. An unknown code gets zeros."""
        check_is_fitted(self)
        padded = np.vstack([self.vectors_, np.zeros(self.dimensions)])
        vectors = padded[rows_in(self.codes_, codes)]
        if unit:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def transform(self, X: Any) -> Floats:
        """Shape (patients, 2 * dimensions): the mean, then the maximum, of unit vectors."""
        lists = CodeLists.of(X)
        vectors = self.vectors_of(lists.codes, unit=True)
        mean = lists.bag @ vectors / np.maximum(lists.sizes, 1)[:, None]
        # A few dimensions at a time, since each is copied once per diagnosis.
        some = np.array_split(vectors.astype(np.float32), -(-vectors.shape[1] // 8), axis=1)
        return np.hstack([mean, *(lists.pool(np.maximum, part[lists.entries]) for part in some)])
