"""Brings intensities and counts to a log scale, each sample by its own values alone."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from nosomap.arrays import Floats, Values
from nosomap.errors import NosomapError

Kind = Literal["as_given", "logged", "intensities", "counts"]
Log = bool | Literal["auto"]

SURVEYED = ("values", "large", "whole", "positive", "negative", "total", "logs", "negative_squares")
# No log2 of a measurement is this large. GEO2R draws the same line.
_LARGE = 100
# With fewer features, a sample's overall level may be the signal, and no artefact.
_FEATURES_TO_NORMALISE = 500
_TYPICAL = 256
_TILE = 1 << 17  # values, which stay in a core's cache through all the sums

DESCRIPTIONS: dict[Kind, str] = {
    "as_given": "The values were used on the scale on which they were loaded.",
    "logged": "The values were taken as log2(x + c), where c is 1 or, if larger, the root mean "
    "square of the sample's negative values. Those count as 0.",
    "intensities": f"The values were taken for unlogged intensities. Each sample was scaled to a "
    f"geometric mean of {_TYPICAL}, and taken as log2(x + c), where c is 1 or, if larger, the root "
    "mean square of the sample's negative values. Those count as 0.",
    "counts": "The values were taken for counts, and turned into log2(counts per million + 1).",
}


def survey(block: Values) -> Floats:
    """The sums named in `SURVEYED` for each sample of features x samples. Blocks add up."""
    features, samples = block.shape
    if np.isfortran(block):
        step = max(_TILE // features, 1)
        return np.hstack([_sums(block[:, at : at + step]) for at in range(0, samples, step)])
    step = max(_TILE // samples, 1)
    return np.asarray(sum(_sums(block[at : at + step]) for at in range(0, features, step)))


def stays_as_given(block: Values, log: Log) -> bool:
    """Whether `kind_of` is sure to say so, which spares the survey."""
    return log is False or (log == "auto" and not np.fmax.reduce(block, axis=None) > _LARGE)


def _sums(block: Values) -> Floats:
    positive, below = block > 0, np.fmin(block, 0)
    terms = (
        block == block,
        block > _LARGE,
        block == np.rint(block),
        positive,
        block < 0,
        np.fmax(block, 0),
        np.log2(np.where(positive, block, 1)),
        below * below,
    )
    return np.array([term.sum(axis=0, dtype=np.float64) for term in terms])


def kind_of(surveyed: Floats, log: Log) -> Kind:
    """What the values are. Only their range and form decide it, and no label."""
    values, large, whole, positive, negative, total, logs, _ = surveyed.sum(axis=1)
    if log is False or not positive:
        return "as_given"
    many = values >= _FEATURES_TO_NORMALISE * surveyed.shape[1]
    # Unlogged measurements have a long right tail: their mean is far above their geometric mean.
    skewed = total / positive > 1.2 * 2 ** (logs / positive)
    if many and whole == values and not negative and positive < 0.99 * values and skewed and large:
        return "counts"
    if log == "auto" and not (large > 0.01 * values and skewed and negative < 0.45 * values):
        return "as_given"
    if negative >= 0.45 * values:
        raise NosomapError(
            "About half of the values are negative, so they are already log ratios or centred. "
            "Set preparation.log to false or 'auto'."
        )
    return "intensities" if many else "logged"


@dataclass(frozen=True)
class Units:
    """log2(max(x, 0) * factor + floor), with one factor and one floor per sample."""

    kind: Kind
    factor: NDArray[np.float32]
    floor: NDArray[np.float32]

    @classmethod
    def of(cls, surveyed: Floats, kind: Kind) -> Self:
        _, _, _, positive, negative, total, logs, negative_squares = surveyed
        factor = np.ones(len(total))
        if kind == "counts":
            factor = 1e6 / np.maximum(total, 1)
        elif kind == "intensities":
            factor = _TYPICAL / 2 ** (logs / np.maximum(positive, 1))
        noise = factor * np.sqrt(negative_squares / np.maximum(negative, 1))
        return cls(kind, factor.astype(np.float32), np.maximum(noise, 1).astype(np.float32))

    def apply(self, block: Values) -> Values:
        """For features x samples. A missing value stays missing."""
        if self.kind == "as_given":
            return block
        scaled = np.maximum(block, 0)
        scaled *= self.factor
        scaled += self.floor
        return np.log2(scaled, out=scaled)
