"""What the networks have in common: their input, their seeds and their training loop."""

import math
import threading
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from nosomap.arrays import Floats
from nosomap.compute.threads import inside_task
from nosomap.errors import NosomapError
from nosomap.methods.weighted_classifier import WeightedClassifier

_SCORED_AT_ONCE = 1_024
# Layers draw their first weights from PyTorch's one generator, which threads share.
_SEEDING = threading.Lock()


class MapClassifier(WeightedClassifier, ABC):
    """A network over samples x units, standardised and laid out row by row on `grid`.

    With no `grid`, they fill the smallest square that holds them. `width` is the size of the
    hidden layers. Training is `epochs` passes of AdamW on the CPU, and a seed repeats it exactly.
    Fitted: `network_`, `grid_`, `centre_` and `scale_`.
    """

    def __init__(
        self,
        grid: tuple[int, int] | None = None,
        *,
        width: int = 32,
        epochs: int = 30,
        batch_size: int = 32,
        learning_rate: float = 0.003,
        weight_decay: float = 0.01,
        random_state: Any = None,
    ) -> None:
        self.grid = grid
        self.width = width
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        classes, weights = self._labels(X, y, sample_weight)
        if self.width < 4 or self.width % 4 or min(self.epochs, self.batch_size) < 1:
            raise NosomapError("width takes a multiple of 4, and epochs and batch_size 1 or more.")
        side = math.isqrt(X.shape[1] - 1) + 1
        self.grid_ = tuple(self.grid or (side, side))
        if self.grid and (len(self.grid_) != 2 or math.prod(self.grid_) != X.shape[1]):
            raise NosomapError(
                f"grid is {self.grid!r}, and X has {X.shape[1]} columns. Give the map's own grid."
            )
        self.centre_, self.scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
        if inside_task():
            torch.set_num_threads(1)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with _SEEDING, torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**31)))
            self.network_ = self._network(self.grid_[0], self.grid_[1], len(self.classes_))
        shares = torch.tensor(weights / weights.mean(), dtype=torch.float32)
        self._train(self._maps(X), torch.tensor(classes), shares, rng)
        self.network_.eval()
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        maps = self._maps(validate_data(self, X, dtype=np.float64, reset=False))
        with torch.no_grad():
            logits = torch.cat([self._logits(some) for some in maps.split(_SCORED_AT_ONCE)])
        return np.asarray(logits.double().softmax(dim=1).numpy())

    @abstractmethod
    def _network(self, rows: int, columns: int, classes: int) -> nn.Module: ...

    def _logits(self, maps: Tensor) -> Tensor:
        return self.network_(maps)

    def _loss(self, maps: Tensor, y: Tensor, weights: Tensor, rng: np.random.Generator) -> Tensor:
        return (weights * cross_entropy(self._logits(maps), y, reduction="none")).mean()

    def _train(self, maps: Tensor, y: Tensor, weights: Tensor, rng: np.random.Generator) -> None:
        optimiser = torch.optim.AdamW(
            self.network_.parameters(), self.learning_rate, weight_decay=self.weight_decay
        )
        for _ in range(self.epochs):
            for rows in np.array_split(rng.permutation(len(y)), -(-len(y) // self.batch_size)):
                optimiser.zero_grad()
                self._loss(maps[rows], y[rows], weights[rows], rng).backward()
                optimiser.step()

    def _maps(self, X: Floats) -> Tensor:
        """Samples x rows x columns."""
        maps = np.zeros((len(X), math.prod(self.grid_)), np.float32)
        maps[:, : X.shape[1]] = (X - self.centre_) / self.scale_
        return torch.from_numpy(maps.reshape(len(X), *self.grid_))
