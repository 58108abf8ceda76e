"""Describes the subtypes, and tests whether a covariate explains them."""

from collections.abc import Iterator, Mapping
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import entropy, false_discovery_control, kurtosis, skew

from nosomap.arrays import Codes, Floats
from nosomap.methods.association import explained
from nosomap.methods.kde import KernelDensity
from nosomap.methods.spectra import divergence, paths, spectrum
from nosomap.methods.subtypes import Clustering, leading_directions
from nosomap.storage.frames import read
from nosomap.studies.audit.cases import Cases
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.audit.maps import read_pmaps

LEAST_EXPLAINED = 0.15
_FDR = 0.05
_BINS, _POINTS = 2_000, 150

_TEXT, _NUMBER, _COUNT, _FLAG = pl.String, pl.Float64, pl.Int64, pl.Boolean
_SUBTYPES = {"subtype": _TEXT, "label": _TEXT, "samples": _COUNT} | dict.fromkeys(
    ("purity", "skewness", "kurtosis", "entropy"), _NUMBER
)
_TESTS = dict.fromkeys(("subtype", "covariate", "among"), _TEXT) | dict.fromkeys(
    ("explained", "label_explained", "p"), _NUMBER
)
_PATHS = {"source": _TEXT, "target": _TEXT, "kind": _TEXT, "divergence": _NUMBER, "on_path": _FLAG}


def describe_subtypes(
    out: Path, pmaps_file: Path, suggestions: Path, cases: Cases, job: AuditJob
) -> None:
    pmaps = read_pmaps(pmaps_file, len(cases.ids))
    suggested = read(suggestions)
    labels = suggested["code"].to_numpy()
    clustering, points = Clustering(**job.subtypes.model_dump()), leading_directions(pmaps)
    found = clustering(points)
    members = [found.of == subtype for subtype in range(found.of.max() + 1)]
    majority = [int(np.bincount(labels[inside]).argmax()) for inside in members]
    names = [
        f"{cases.classes[label]} {majority[: at + 1].count(label)}"
        for at, label in enumerate(majority)
    ]
    spectra = [spectrum(pmaps[inside]) for inside in members]
    described = [
        (
            *(name, cases.classes[label], inside.sum(), (cases.given[inside] == label).mean()),
            *(skew(pmaps[inside], None), kurtosis(pmaps[inside], None), entropy(shares, base=2)),
        )
        for name, label, inside, shares in zip(names, majority, members, spectra, strict=True)
    ]
    named = {name: (members[at], majority[at]) for at, name in enumerate(names)}
    tests = _tests(named, labels, cases, job.seed)
    tables = {
        "labels": suggested.select(
            sample_id=pl.Series(cases.ids),
            given=pl.Series(cases.names(cases.given)),
            suggested=pl.Series(cases.names(labels)),
            confidence="confidence",
            subtype=pl.Series([[*names, None][at] for at in found.of], dtype=_TEXT),
            suspicion="suspicion",
            outlier=_outliers(pmaps, labels),
            rank=pl.col("suspicion").rank("ordinal", descending=True).cast(_COUNT),
        ).sort("rank"),
        "subtypes": pl.DataFrame(described, _SUBTYPES, orient="row").sort("subtype"),
        "clustering": pl.DataFrame(
            {"silhouette": found.silhouette, "p": clustering.p_value(points, job.seed)}
        ),
        "subtype_tests": tests,
        "confounders": _confounders(tests, cases, job.seed),
        "densities": _densities(pmaps, dict(zip(names, members, strict=True))),
        "paths": pl.DataFrame(_paths(names, majority, spectra, cases), _PATHS, orient="row"),
    }
    for table, frame in tables.items():
        frame.write_parquet(out / f"{table}.parquet")


def _outliers(pmaps: Floats, labels: Codes) -> pl.Series:
    """Samples far from their suggested class: Tukey's outer fence on the distances."""
    centres = {label: np.median(pmaps[labels == label], axis=0) for label in set(labels)}
    distances = np.linalg.norm(pmaps - [centres[label] for label in labels], axis=1)
    low, high = np.quantile(distances, [0.25, 0.75])
    return pl.Series(distances > high + 3 * (high - low))


def _tests(
    subtypes: Mapping[str, tuple[Any, int]], labels: Codes, cases: Cases, seed: int
) -> pl.DataFrame:
    """Membership against each covariate: among all samples, and within the subtype's class.

    A subtype can be one class's share of a batch. Only the second test shows that.
    """
    # What the label settles cannot explain anything better than the label does.
    rivals = {
        name: levels
        for name, levels in cases.covariates.items()
        if len(set(zip(levels, cases.given, strict=True))) > len(cases.classes)
    }
    rows = []
    for subtype, (inside, label) in subtypes.items():
        everyone = inside.astype(int)
        by_label = explained(everyone, labels, seed)[0]
        scopes = [
            ("all samples", everyone, by_label),
            (cases.classes[label], np.where(labels == label, everyone, -1), 0.0),
        ]
        for covariate, levels in rivals.items():
            for among, target, rival in scopes:
                share, p = explained(target, levels, seed)
                rows.append((subtype, covariate, among, share, rival, p))
    tests = pl.DataFrame(rows, _TESTS, orient="row")
    q = pl.Series("q", false_discovery_control(tests["p"].to_numpy()) if rows else [], _NUMBER)
    better = pl.col("explained") > pl.max_horizontal("label_explained", LEAST_EXPLAINED)
    return tests.with_columns(q).with_columns(flagged=better & (pl.col("q") < _FDR))


def _confounders(tests: pl.DataFrame, cases: Cases, seed: int) -> pl.DataFrame:
    rows = []
    for covariate, levels in cases.covariates.items():
        own = tests.filter(covariate=covariate)
        flagged = own.filter("flagged")["subtype"].unique().sort().to_list()
        most = own["explained"].max()
        rows.append(
            (covariate, bool(flagged), flagged, most, *explained(cases.given, levels, seed))
        )
    schema: dict[str, Any] = {"covariate": _TEXT, "flagged": _FLAG, "subtypes": pl.List(_TEXT)}
    numbers = dict.fromkeys(("most_explained", "explains_label", "label_p"), _NUMBER)
    return pl.DataFrame(rows, schema | numbers, orient="row")


def _densities(pmaps: Floats, members: Mapping[str, Any]) -> pl.DataFrame:
    """A Gaussian KDE of each subtype's pMAP values, by Scott's rule, over finely binned values."""
    edges = np.linspace(pmaps.min(), pmaps.max() + 1e-9, _BINS + 1)
    low, high = np.quantile(pmaps, [0.001, 0.999])
    grid = np.linspace(low, high, _POINTS)
    frames = [pl.DataFrame(schema={"subtype": _TEXT, "value": _NUMBER, "density": _NUMBER})]
    for name, inside in members.items():
        values = pmaps[inside].ravel()
        width = max(values.std() * len(values) ** -0.2, edges[1] - edges[0])
        density = KernelDensity(bandwidth=float(width)).fit(
            (edges[1:, None] + edges[:-1, None]) / 2, sample_weight=np.histogram(values, edges)[0]
        )
        heights = np.exp(density.score_samples(grid[:, None]))
        frames.append(pl.DataFrame({"subtype": name, "value": grid, "density": heights}))
    return pl.concat(frames)


def _paths(
    names: list[str], majority: list[int], spectra: list[Floats], cases: Cases
) -> Iterator[tuple[str, str, str, float, bool]]:
    """Every divergence but those back to the controls, from whom the paths start."""
    if len(names) < 2:
        return
    between = np.array([[divergence(source, target) for target in spectra] for source in spectra])
    controls = [at for at, label in enumerate(majority) if label == cases.control]
    edges = paths(between, controls or [0])
    for source, target in permutations(range(len(names)), 2):
        if target not in controls:
            kind = "devolution" if source in controls else "transfer"
            yield (
                names[source],
                names[target],
                kind,
                between[source, target],
                (source, target) in edges,
            )
