"""Kernel density scoring against scikit-learn."""

import numpy as np
from sklearn import neighbors
from timing import Result, fastest

from nosomap import KernelDensity

POINTS, QUERIES, DIMENSIONS = 20_000, 4_000, 160


def scoring(scratch):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(POINTS, DIMENSIONS))
    queries = rng.normal(size=(QUERIES, DIMENSIONS))
    points[:500] = points[500:1000]
    queries[:200] = points[:200]
    for kernel, bandwidth in (("exponential", 0.2), ("exponential", 1.0), ("gaussian", 1.0)):
        settings = {"kernel": kernel, "bandwidth": bandwidth}

        def score(estimator):
            return lambda: estimator.fit(points).score_samples(queries)

        ((seconds, ours),) = fastest(score(KernelDensity(**settings)))
        # With one leaf, scikit-learn is exact, and faster than with its tree.
        (default, _), (one_leaf, exact) = fastest(
            score(neighbors.KernelDensity(**settings)),
            score(neighbors.KernelDensity(**settings, leaf_size=POINTS)),
            rounds=1,
        )
        yield Result(
            f"KDE, {kernel} {bandwidth}, {POINTS:,} x {QUERIES:,} x {DIMENSIONS}",
            seconds,
            "scikit-learn, one leaf",
            one_leaf,
            note=f"error {np.abs(ours - exact).max():.0e}; {default / seconds:.0f}x its defaults",
        )


BENCHMARKS = [scoring]
