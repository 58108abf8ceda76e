"""The feature SOM and kernel densities on a GPU. With none, it says so and times nothing."""

import sys

import numpy as np
from audit import SNPS, intensities
from timing import Result, fastest

from nosomap import FeatureSOM, KernelDensity
from nosomap.compute.devices import gpu_fault


def on_one_card(scratch):
    if fault := gpu_fault():
        print(f"No GPU benchmark: {fault}", file=sys.stderr)
        return
    import cupy
    from xpysom import XPySom

    X = cupy.asarray(intensities(SNPS, 0))
    rows, ours = cupy.ascontiguousarray(X.T), FeatureSOM(radius=0.6, random_state=0)

    def peer():
        trained = XPySom(20, 20, rows.shape[1], random_seed=0, xp=cupy)
        trained.train(rows, 30)
        cupy.cuda.Device().synchronize()
        return trained

    (seconds, _), (theirs, trained) = fastest(lambda: ours.fit(X), peer)
    error = trained.quantization_error(rows[:50_000])
    note = f"quantisation error {ours.quantisation_error_:.1f}; XPySom's {error:.1f}"
    yield Result(
        f"FeatureSOM on a GPU, {SNPS:,} x 203", seconds, "XPySom, same card", theirs, note=note
    )

    points = np.random.default_rng(1).normal(size=(100_000, 160))
    density, there = KernelDensity(kernel="exponential", bandwidth=0.2), cupy.asarray(points)
    (seconds, found), (on_cpu, expected) = fastest(
        lambda: density.fit(there).score_samples(there[:20_000]).get(),
        lambda: density.fit(points).score_samples(points[:20_000]),
    )
    note = f"difference {np.abs(found - expected).max():.0e}"
    yield Result("KDE on a GPU, 100,000 x 20,000 x 160", seconds, "nosomap, CPU", on_cpu, note=note)


BENCHMARKS = [on_one_card]
