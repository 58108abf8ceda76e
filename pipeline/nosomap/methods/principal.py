"""Principal components through the smaller of a matrix's two Gram matrices."""

import numpy as np

from nosomap.arrays import Array, Floats


def principal_scores(centred: Array, count: int | None = None) -> Floats:
    """Samples x components, the largest first: at most `count`, and none that is only rounding."""
    wide = centred.shape[0] <= centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    squares, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = squares > squares[-1] * len(squares) * np.finfo(centred.dtype).eps
    kept = np.flatnonzero(real)[::-1][:count]
    return np.asarray(
        vectors[:, kept] * np.sqrt(squares[kept]) if wide else centred @ vectors[:, kept]
    )
