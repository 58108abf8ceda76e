"""Writes simulated genotype calls, with subtypes, a batch effect and some wrong labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Flags, Floats
from nosomap.sources.simulated_geo import SimulatedSeries, numbered

TRUTH = "truth.csv"

_DIAGNOSES = ("control", "bipolar", "schizophrenia")
_SUBTYPES = {  # GSE71443 has 74 controls, and 65 and 64 patients.
    "control": 74,
    "bipolar_1": 33,
    "bipolar_2": 32,
    "schizophrenia_1": 32,
    "schizophrenia_2": 32,
}
_WRONG_LABELS = 0.08
_SHIFT = 1.6  # in the log odds of an allele
_SHARED_BY_CASES, _OWN_TO_A_GROUP = 0.06, 0.03  # shares of the LD blocks
_DENSEST = 40_000  # A larger array has no more planted SNPs than one of this size.
_LD_BLOCK, _RECOMBINED = 4, 0.03
_ON_X, _ON_MT, _UNANNOTATED = 0.03, 0.004, 0.02
_BAD_ASSAYS, _NO_CALLS = 0.01, 0.005
_CHUNK_VALUES = 2_000_000
_CALLS = np.frombuffer(b"\tAA\tAB\tBB\tNC", "V3")


def simulate_snp(
    folder: str | Path,
    patients: int = 203,
    seed: int = 0,
    signal: float = 1.0,
    features: int = 20_000,
) -> Path:
    """Write a series matrix of calls, its platform and `truth.csv`, and return the first.

    `signal` scales how the diseases and their subtypes differ. At 0 only the batches do.
    """
    series = SimulatedSeries(Path(folder).expanduser(), "simulated_snp", "GPL9000001")
    series.begin(patients, features, seed, signal, [TRUTH])
    rng = np.random.default_rng(seed)
    people, snps = _people(rng, patients), _snps(rng, features)
    people.select("sample_id", "true_label", "subtype").write_csv(series.folder / TRUTH)
    series.write_platform(snps.filter("annotated").drop("annotated"))
    samples = people.select("sample_id", "title", "diagnosis", "batch", "sex")
    return series.write_matrix(samples, features, _rows(rng, people, snps, signal))


def _people(rng: np.random.Generator, count: int) -> pl.DataFrame:
    edges = np.cumsum([0, *_SUBTYPES.values()]) * count // sum(_SUBTYPES.values())
    subtype = rng.permutation(np.repeat(list(_SUBTYPES), np.diff(edges)))
    true = np.array([_DIAGNOSES.index(name.partition("_")[0]) for name in subtype])
    given = true.copy()
    wrong = rng.choice(count, round(_WRONG_LABELS * count), replace=False)
    given[wrong] = (true[wrong] + rng.integers(1, 3, len(wrong))) % 3
    return pl.DataFrame(
        {
            "sample_id": numbered("SIM", count, 4),
            "title": numbered("simulated donor ", count, 4),
            "diagnosis": np.take(_DIAGNOSES, given),
            "batch": rng.choice(["A", "B"], count),
            "sex": rng.choice(["female", "male"], count),
            "true_label": np.take(_DIAGNOSES, true),
            "subtype": subtype,
        }
    )


def _snps(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """In the genome's order. Longer chromosomes come first, and have more."""
    autosomes = np.linspace(5, 1, 22)
    shares = [*(autosomes / autosomes.sum() * (1 - _ON_X - _ON_MT)), _ON_X, _ON_MT]
    names = [*map(str, range(1, 23)), "X", "MT"]
    place = np.sort(rng.choice(len(names), count, p=shares))
    return pl.DataFrame(
        {
            "ID": numbered("SNP_", count, 9),
            "Chromosome": pl.Series(names).gather(place),
            "Physical Position": rng.integers(200, 8_000, count),
            "annotated": rng.random(count) >= _UNANNOTATED,
        }
    ).with_columns(pl.col("Physical Position").cum_sum().over("Chromosome"))


def _effects(people: pl.DataFrame, signal: float) -> tuple[Floats, list[float]]:
    """Each kind of LD block's shift for each person, and the kind's share of the blocks."""
    label, subtype = people["true_label"], people["subtype"]
    groups = [
        label != "control",
        *(label == name for name in _DIAGNOSES[1:]),
        *(subtype == name for name in list(_SUBTYPES)[1:]),
    ]
    shifts = [*(signal * group.to_numpy() for group in groups), people["batch"].eq("B").to_numpy()]
    return _SHIFT * np.array(shifts, float), [_SHARED_BY_CASES] + [_OWN_TO_A_GROUP] * len(groups)


def _rows(
    rng: np.random.Generator, people: pl.DataFrame, snps: pl.DataFrame, signal: float
) -> Iterator[bytes]:
    shifts, shares = _effects(people, signal)
    shifts = np.vstack([shifts, np.zeros(people.height)])
    odds = np.array(shares) * min(1, _DENSEST / snps.height)
    male = people["sex"].eq("male").to_numpy()
    for chunk in snps.iter_slices(max(1, _CHUNK_VALUES // people.height)):
        chromosome = chunk["Chromosome"]
        starts = chromosome.is_first_distinct().to_numpy() | (
            rng.random(len(chunk)) < 1 / _LD_BLOCK
        )
        block, blocks = starts.cumsum() - 1, int(starts.sum())
        kind = rng.choice(len(shifts), blocks, p=[*odds, 1 - odds.sum()])
        sign = rng.choice([-1, 1], (blocks, 1))
        frequency = 1 / (1 + np.exp(-rng.uniform(-1.5, 1.5, (blocks, 1)) - sign * shifts[kind]))

        # The SNPs of a block copy its two founder alleles, with a few exceptions.
        shape = (chunk.height, people.height)
        first, second = (
            (rng.random(frequency.shape, np.float32) < frequency)[block]
            ^ _chance(rng, shape, _RECOMBINED)
            for _ in range(2)
        )
        one_copy = np.outer(chromosome == "X", male) | (chromosome == "MT").to_numpy()[:, None]
        calls = first.view(np.uint8) + np.where(one_copy, first, second)
        bad = np.flatnonzero(rng.random(chunk.height) < _BAD_ASSAYS)
        calls[bad] = np.where(_chance(rng, calls[bad].shape, 0.9), 1, calls[bad])
        calls[_chance(rng, shape, _NO_CALLS)] = 3

        ids = np.frombuffer(chunk["ID"].str.join().item().encode(), np.uint8).reshape(
            len(chunk), -1
        )
        ends = np.full((chunk.height, 1), ord("\n"), np.uint8)
        lines = np.hstack([ids, _CALLS[calls].view(np.uint8), ends])
        yield lines.tobytes().replace(b"NC", b"NoCall")


def _chance(rng: np.random.Generator, shape: tuple[int, ...], share: float) -> Flags:
    return rng.integers(0, 1 << 16, shape, np.uint16) < int(share * (1 << 16))
