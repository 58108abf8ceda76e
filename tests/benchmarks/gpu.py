"""The feature SOM and kernel densities on a GPU. With none, it says so and times nothing."""

import sys

import numpy as np
from inputs import SEED, SNPS, intensities
from peers import xpysom
from timing import compared

from nosomap import FeatureSOM, KernelDensity
from nosomap.compute.devices import gpu_fault


def on_one_card(scratch):
    if fault := gpu_fault():
        print(f"No GPU benchmark: {fault}", file=sys.stderr)
        return
    import cupy

    X = cupy.asarray(intensities(SNPS))
    rows, ours = cupy.ascontiguousarray(X.T), FeatureSOM(radius=0.6, random_state=0)

    def peer():
        trained = xpysom(rows, cupy)
        cupy.cuda.Device().synchronize()
        return trained

    what = f"FeatureSOM on a GPU, 203 x {SNPS:,}"
    result, _, trained = compared(what, lambda: ours.fit(X), {"XPySom, same card": peer})
    error = trained.quantization_error(rows[:50_000])
    yield result.noting(f"quantisation error {ours.quantisation_error_:.1f}; XPySom's {error:.1f}")

    points = np.random.default_rng(SEED).normal(size=(100_000, 160))
    density, there = KernelDensity(kernel="exponential", bandwidth=0.2), cupy.asarray(points)
    result, found, expected = compared(
        "KernelDensity on a GPU, 100,000 x 20,000 x 160",
        lambda: density.fit(there).score_samples(there[:20_000]).get(),
        {"nosomap, CPU": lambda: density.fit(points).score_samples(points[:20_000])},
    )
    yield result.noting(f"within {np.abs(found - expected).max():.0e}")


BENCHMARKS = [on_one_card]
