"""The feature SOM and kernel densities on a GPU. With none, it says so and times nothing."""

import sys

import numpy as np
from inputs import PROBES, SEED, SNPS, intensities
from peers import xpysom
from scipy.spatial.distance import cdist
from timing import compared, once

from nosomap import FeatureSOM, KernelDensity
from nosomap.compute.devices import gpu_fault


def _on_the_card(what, ours, peers):
    """Each call is made once beforehand, since CuPy compiles its kernels on first use."""
    import cupy

    def finished(call):
        call()
        return lambda: (call(), cupy.cuda.Device().synchronize())[0]

    return compared(what, finished(ours), {name: finished(peer) for name, peer in peers.items()})


def _map(cupy, features):
    X = cupy.asarray(intensities(features))
    rows, ours = cupy.ascontiguousarray(X.T), FeatureSOM(radius=0.6, random_state=0)
    result, _, trained = _on_the_card(
        f"FeatureSOM on a GPU, 203 x {features:,}",
        lambda: ours.fit(X),
        {"XPySom, same card": lambda: xpysom(rows, cupy)},
    )
    some = rows[:20_000].get().astype(float)
    errors = (
        np.min(cdist(some, codebook.reshape(-1, some.shape[1])), axis=1).mean()
        for codebook in (ours.codebook_, trained.get_weights())
    )
    return result.noting("quantisation error {:.1f}; XPySom's {:.1f}".format(*errors))


def _plain_log_sums(cupy, queries, points, bandwidth):
    """In float64, since float32 loses the distance from a query to a point that it repeats."""
    norms, found = (points**2).sum(axis=1), []
    for block in cupy.array_split(queries, len(queries) // 1_000):
        squares = (block**2).sum(axis=1)[:, None] - 2 * block @ points.T + norms
        logs = -cupy.sqrt(cupy.maximum(squares, 0)) / bandwidth
        most = logs.max(axis=1)
        found.append(cupy.log(cupy.exp(logs - most[:, None]).sum(axis=1)) + most)
    return cupy.concatenate(found)


def _density(cupy, count):
    rng = np.random.default_rng(SEED)
    points = rng.normal(size=(count, 160))
    queries = np.vstack([points[: count // 10], rng.normal(size=(count // 10, 160))])
    density = KernelDensity(kernel="exponential", bandwidth=0.2)
    on_cpu, expected = once(lambda: density.fit(points).score_samples(queries))
    queries, points = cupy.asarray(queries), cupy.asarray(points)
    result, found, _ = _on_the_card(
        f"KernelDensity on a GPU, {count:,} x {len(queries):,} x 160",
        lambda: density.fit(points).score_samples(queries),
        {"plain CuPy, same card": lambda: _plain_log_sums(cupy, queries, points, 0.2)},
    )
    gap = np.abs(found.get() - expected).max()
    return result.noting(f"within {gap:.0e} of the CPU, which takes {on_cpu:.3g} s")


def on_one_card(scratch):
    if fault := gpu_fault():
        print(f"No GPU benchmark: {fault}", file=sys.stderr)
        return
    import cupy

    yield from (_map(cupy, features) for features in (PROBES, SNPS, 3 * SNPS))
    yield from (_density(cupy, count) for count in (20_000, 100_000))


BENCHMARKS = [on_one_card]
