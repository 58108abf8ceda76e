"""The tests by which SNPs are filtered. Each takes a block of features x samples."""

import numpy as np
from scipy.special import fdtrc, gammaln

from nosomap.arrays import Codes, Flags, Floats, Ints, Values

_TERMS_PER_STEP = 1 << 20
_ROWS_PER_STEP = 128


def genotype_counts(calls: Values) -> Ints:
    """Features x (AA, AB, BB)."""
    return np.column_stack([np.count_nonzero(calls == copies, axis=1) for copies in range(3)])


def hardy_weinberg(counts: Ints) -> Floats:
    """The two-sided exact p of Wigginton, Cutler and Abecasis (2005), for each row of counts."""
    people, mixed = counts.sum(axis=1), counts[:, 1]
    rare = 2 * np.minimum(counts[:, 0], counts[:, 2]) + mixed
    base = int(people.max(initial=0)) + 1
    _, first, same = np.unique((people * base + rare) * base + mixed, True, True)
    log_factorial = gammaln(np.arange(base + 1) + 1)
    p, step = np.empty(len(first)), max(_TERMS_PER_STEP // base, 1)
    for start in range(0, len(first), step):
        rows = first[start : start + step, None]
        # Every outcome with these alleles, by its number of rare homozygotes
        homozygous = np.arange(rare[rows].max() // 2 + 1)
        heterozygous = rare[rows] - 2 * homozygous
        possible = heterozygous >= 0
        common = np.where(possible, people[rows] - homozygous - heterozygous, 0)
        logs = heterozygous * np.log(2) - log_factorial[np.maximum(heterozygous, 0)]
        logs = np.where(possible, logs - log_factorial[homozygous] - log_factorial[common], -np.inf)
        observed = np.take_along_axis(logs, (rare[rows] - mixed[rows]) // 2, axis=1)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        p[start : start + step] = (weights * (logs <= observed + 1e-8)).sum(1) / weights.sum(1)
    return p[same]


def anova(values: Values, classes: Codes) -> Floats:
    """One-way ANOVA's p for each feature, over the samples in which it was measured."""
    known = ~np.isnan(values)
    members = (classes[:, None] == np.unique(classes)).astype(values.dtype)
    sizes = (known.astype(values.dtype) @ members).astype(float)
    total = sizes.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = (np.nansum(values, axis=1) / total).astype(values.dtype)
        centred = np.where(known, values - means[:, None], 0)
        between = np.nansum((centred @ members) ** 2 / sizes, axis=1)
        within = np.maximum(np.einsum("fs,fs->f", centred, centred) - between, 0)
        present = (sizes > 0).sum(axis=1)
        f = between / (present - 1) / (within / (total - present))
    return np.asarray(np.nan_to_num(fdtrc(present - 1, total - present, f), nan=1))


def prune(values: Values, most_r2: float, window: int) -> Flags:
    """Which features stay: in order, each whose r² with every kept one among the `window` before
    it is at most `most_r2`. No value may be missing."""
    keep = np.ones(len(values), bool)
    for start in range(0, len(values), _ROWS_PER_STEP):
        first = max(start - window, 0)
        unit = values[first : start + _ROWS_PER_STEP]
        unit = unit - unit.mean(axis=1, keepdims=True)
        unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-30)
        later, earlier = np.nonzero((unit[start - first :] @ unit.T) ** 2 > most_r2)
        later, earlier = later + start, earlier + first
        near = (earlier < later) & (later - earlier <= window)
        for one, other in zip(later[near].tolist(), earlier[near].tolist(), strict=True):
            if keep[other]:
                keep[one] = False
    return keep
