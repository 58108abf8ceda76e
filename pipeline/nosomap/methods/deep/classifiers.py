"""The six networks."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, one_hot, softplus

from nosomap.methods.deep.layers import Places, Recurrent, Residual, convolutional, dense
from nosomap.methods.deep.training import MapClassifier

_HEADS, _NOISE = 4, 16


class CNN(MapClassifier):
    """Two convolutions."""

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        channels = self.width // 4
        second = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU())
        return convolutional(rows, columns, channels, second, classes)


class ResNet(MapClassifier):
    """A convolution and two residual blocks."""

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        channels = self.width // 4
        blocks = nn.Sequential(Residual(channels), Residual(channels))
        return convolutional(rows, columns, channels, blocks, classes)


class LSTM(MapClassifier):
    """A bidirectional LSTM over the map's rows."""

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        head = nn.Linear(rows * self.width, classes)
        return nn.Sequential(Recurrent(columns, self.width), nn.Flatten(), head)


class Transformer(MapClassifier):
    """One encoder layer, whose tokens are the map's rows."""

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(columns, self.width),
            Places(rows, self.width),
            # Dropout would draw from the generator that threads share.
            nn.TransformerEncoderLayer(
                self.width, _HEADS, 2 * self.width, dropout=0, batch_first=True, norm_first=True
            ),
            nn.Flatten(),
            nn.Linear(rows * self.width, classes),
        )


class GAN(MapClassifier):
    """A discriminator that tells the classes from each other and from generated maps.

    The generator learns to match its hidden layer's mean on real maps (Salimans and others 2016).
    """

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        generator = dense(_NOISE, self.width, rows * columns)
        discriminator = dense(rows * columns, self.width, classes)
        return nn.ModuleDict({"generator": generator, "discriminator": discriminator})

    def _logits(self, maps: Tensor) -> Tensor:
        return self.network_["discriminator"](maps)

    def _loss(self, maps: Tensor, y: Tensor, weights: Tensor, rng: np.random.Generator) -> Tensor:
        """Both players' losses in one sum, each of which reaches only its own weights."""
        noise = torch.from_numpy(rng.standard_normal((len(y), _NOISE), np.float32))
        fakes = self.network_["generator"](noise)
        # The logit of "generated" is held at 0, so that of "real" is the classes' log-sum-exp.
        real, fake = (self._logits(each).logsumexp(dim=1) for each in (maps, fakes.detach()))
        detection = (weights * softplus(-real)).mean() + softplus(fake).mean()
        hidden = self.network_["discriminator"][:-1]
        held = {name: weight.detach() for name, weight in hidden.named_parameters()}
        wanted, made = (functional_call(hidden, held, each).mean(dim=0) for each in (maps, fakes))
        return super()._loss(maps, y, weights, rng) + detection + (wanted - made).square().mean()


class OneShot(MapClassifier):
    """A twin network, trained to pick a map's class from one example of each.

    A new map takes the class whose mean embedding is nearest (Snell and others 2017). The
    classes count alike, whatever their sizes.
    """

    def _network(self, rows: int, columns: int, classes: int) -> nn.Module:
        return dense(rows * columns, self.width, self.width // 2)

    def _train(self, maps: Tensor, y: Tensor, weights: Tensor, rng: np.random.Generator) -> None:
        self._members = [maps[y == each] for each in range(len(self.classes_))]
        super()._train(maps, y, weights, rng)
        del self._members
        shares = one_hot(y).T * weights
        with torch.no_grad():
            totals = shares.sum(dim=1, keepdim=True).clamp(min=1e-12)
            self.prototypes_ = shares @ self.network_(maps) / totals

    def _loss(self, maps: Tensor, y: Tensor, weights: Tensor, rng: np.random.Generator) -> Tensor:
        examples = torch.stack([own[rng.integers(len(own))] for own in self._members])
        logits = _nearness(self.network_(maps), self.network_(examples))
        return (weights * cross_entropy(logits, y, reduction="none")).mean()

    def _logits(self, maps: Tensor) -> Tensor:
        return _nearness(self.network_(maps), self.prototypes_)


def _nearness(embedded: Tensor, examples: Tensor) -> Tensor:
    return -(embedded[:, None] - examples).square().sum(dim=2)
