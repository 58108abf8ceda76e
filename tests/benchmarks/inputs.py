"""Simulated inputs at the papers' sizes. No default was chosen with `SEED`."""

from contextlib import contextmanager

import numpy as np

SEED = 8_000
MIMIC_IV_PATIENTS = 364_627
SNPS, SAMPLES = 627_693, 203
PROBES = 47_323


def intensities(features, seed=SEED):
    """Samples x features, with a long-tailed spectrum like an array's."""
    sizes = 20 / np.arange(1, 41, dtype=np.float32) ** 0.7
    loadings = np.random.default_rng(0).standard_normal((SAMPLES, 40), np.float32) * sizes
    rng = np.random.default_rng([1, seed])
    values = rng.standard_normal((SAMPLES, features), np.float32)
    values *= 8
    values += loadings @ rng.standard_normal((40, features), np.float32) + 60
    return values


def intensity_block(block_info):
    here = block_info[None]
    return intensities(here["chunk-shape"][1], here["chunk-location"][1])


def two_groups(samples, features):
    """(X, y), where a twentieth of the features are raised in a third of the samples."""
    rng = np.random.default_rng(SEED)
    X, y = rng.normal(size=(samples, features)), np.arange(samples) % 3 == 0
    X[y, : max(features // 20, 3)] += 1.2
    return X, y.astype(int)


def histories(patients):
    """(one list of codes per patient, y). Cases have more of the codes of a few topics."""
    rng, y = np.random.default_rng(SEED), np.arange(patients) % 2
    topics = rng.integers(np.where(rng.random(patients) < 0.3 * y, 5, 50))
    sizes = 2 + rng.poisson(8, patients)
    own = np.where(rng.random(sizes.sum()) < 0.5, np.repeat(topics, sizes), 50)
    codes = (own * 100 + rng.zipf(1.3, sizes.sum()) % 100).astype(str)
    return [list(dict.fromkeys(each.tolist())) for each in np.split(codes, sizes.cumsum()[:-1])], y


@contextmanager
def workers(count):
    """A client of one-thread worker processes of 2 GB."""
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client
