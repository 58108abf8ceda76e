"""Writes a simulated lithium trial in the shape of GSE45484, with planted biclusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Flags, Ints
from nosomap.sources.simulated_geo import SimulatedSeries, numbered

TRUTH, ONTOLOGY, ANNOTATIONS = "biclusters.csv", "go.obo", "annotations.gaf"

_ARMS = {("Li+OPT", "YES"): 9, ("Li+OPT", "NO"): 19, ("OPT", "YES"): 4, ("OPT", "NO"): 28}
_TIME_POINTS = ("baseline", "1 month")
_BICLUSTERS, _FOLLOW_RESPONSE, _PROBES_EACH = 6, 3, 80
_SHIFT, _PERSON_SD, _VISIT_SD = 1.0, 0.3, 0.2  # on the log2 scale
_IN_IF_RESPONDER, _IN_OTHERWISE, _IN_BY_CHANCE = 0.85, 0.1, 0.3
_GENES_PER_PROBE, _UNANNOTATED = 0.7, 0.1
_CHUNK_VALUES = 2_000_000
_ASPECTS = {"P": "biological_process", "F": "molecular_function", "C": "cellular_component"}
_TERMS, _FAMILIES = 90, 9  # Term t is a kind of family t mod 9, in aspect t mod 3.


@dataclass(frozen=True)
class _Bicluster:
    probes: Ints
    people: Flags
    shift: float
    follows_response: bool


def simulate_expression(
    folder: str | Path,
    patients: int = 60,
    seed: int = 0,
    signal: float = 1.0,
    features: int = 47_323,
) -> Path:
    """Write a series matrix, its platform, GO files and `biclusters.csv`, and return the first.

    Each patient has two samples. `signal` scales the biclusters that follow response. At 0,
    expression says nothing about response.
    """
    series = SimulatedSeries(Path(folder).expanduser(), "simulated_expression", "GPL9000002")
    series.begin(patients, features, seed, signal, [TRUTH, ONTOLOGY, ANNOTATIONS])
    rng = np.random.default_rng(seed)
    people = _people(rng, patients)
    samples = _samples(people)
    biclusters = _biclusters(rng, people["responder"].eq("YES").to_numpy(), features, signal)
    probes = _probes(rng, features)
    series.write_platform(probes)
    _truth(biclusters, probes["ID"], samples["sample_id"]).write_csv(series.folder / TRUTH)
    (series.folder / ONTOLOGY).write_text("\n".join(_ontology()))
    (series.folder / ANNOTATIONS).write_text(_annotations(rng, biclusters, probes["Gene symbol"]))
    return series.write_matrix(samples, features, _rows(rng, probes["ID"], patients, biclusters))


def _people(rng: np.random.Generator, count: int) -> pl.DataFrame:
    edges = np.cumsum([0, *_ARMS.values()]) * count // sum(_ARMS.values())
    arms = rng.permutation(np.repeat(list(_ARMS), np.diff(edges), axis=0))
    return pl.DataFrame(
        {
            "person": numbered("simulated patient ", count, 3),
            "treatment group": arms[:, 0],
            "responder": arms[:, 1],
            "sex": rng.choice(["F", "M"], count),
            "age": rng.integers(19, 68, count),
        }
    )


def _samples(people: pl.DataFrame) -> pl.DataFrame:
    visits = pl.DataFrame({"time point": _TIME_POINTS})
    return people.join(visits, how="cross", maintain_order="left_right").select(
        numbered("SIM", 2 * people.height, 4).alias("sample_id"),
        pl.format("{}, {}", "person", "time point").alias("title"),
        *("treatment group", "time point", "responder", "sex", "age"),
    )


def _biclusters(
    rng: np.random.Generator, responder: Flags, features: int, signal: float
) -> list[_Bicluster]:
    size = min(_PROBES_EACH, features // (2 * _BICLUSTERS))
    planted = []
    for number, probes in enumerate(rng.choice(features, (_BICLUSTERS, size), replace=False)):
        follows = number < _FOLLOW_RESPONSE
        chance = np.where(responder, _IN_IF_RESPONDER, _IN_OTHERWISE) if follows else _IN_BY_CHANCE
        shift = (-1) ** number * _SHIFT * (signal if follows else 1)
        people = rng.random(len(responder)) < chance
        planted.append(_Bicluster(np.sort(probes), people, shift, follows))
    return planted


def _probes(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """Some genes have several probes, and some probes no gene."""
    number = pl.Series(rng.integers(1, 1 + int(_GENES_PER_PROBE * count), count))
    gene = pl.when(pl.Series(rng.random(count) >= _UNANNOTATED)).then(number)
    return pl.select(
        numbered("PROBE_", count, 7).alias("ID"),
        pl.format("SIMG{}", gene).alias("Gene symbol"),
        (gene + 900_000_000).alias("Gene ID"),
    )


def _rows(
    rng: np.random.Generator, ids: pl.Series, patients: int, biclusters: Sequence[_Bicluster]
) -> Iterator[bytes]:
    step = max(1, _CHUNK_VALUES // (2 * patients))
    for start in range(0, len(ids), step):
        names = ids.slice(start, step)
        own = rng.normal(0, _PERSON_SD, (len(names), patients))
        for bicluster in biclusters:
            rows = bicluster.probes[(start <= bicluster.probes) & (bicluster.probes < start + step)]
            own[np.ix_(rows - start, bicluster.people)] += bicluster.shift
        values = own.repeat(2, axis=1) + rng.normal(0, _VISIT_SD, (len(names), 2 * patients))
        values *= rng.uniform(0.7, 1.3, (len(names), 1))
        values += 6.5 + rng.gamma(1.2, 1.2, (len(names), 1))
        table = pl.from_numpy(values, orient="row").insert_column(
            0, ('"' + names + '"').alias("ID")
        )
        text = table.write_csv(
            include_header=False, separator="\t", float_precision=6, quote_style="never"
        )
        yield text.encode()


def _truth(biclusters: Sequence[_Bicluster], probes: pl.Series, samples: pl.Series) -> pl.DataFrame:
    rows = [
        (number, bicluster.follows_response, kind, member)
        for number, bicluster in enumerate(biclusters, 1)
        for kind, members in (
            ("feature", probes.gather(bicluster.probes)),
            ("sample", samples.filter(bicluster.people.repeat(2))),
        )
        for member in members
    ]
    return pl.DataFrame(rows, ["bicluster", "follows_response", "kind", "id"], orient="row")


def _term_id(level: int, number: int) -> str:
    return f"GO:9{level}{number:05}"


def _ontology() -> Iterator[str]:
    """Three levels: the aspects, their families, and the terms that genes are annotated with."""
    yield "format-version: 1.2\ndata-version: simulated\nontology: go\n"
    aspects, counts = list(_ASPECTS.values()), (len(_ASPECTS), _FAMILIES, _TERMS)
    for level, kind in enumerate(("aspect", "family", "term")):
        for number in range(counts[level]):
            parent = f"is_a: {_term_id(level - 1, number % counts[level - 1])}\n" if level else ""
            yield (
                f"[Term]\nid: {_term_id(level, number)}\nname: simulated {kind} {number + 1}\n"
                f"namespace: {aspects[number % len(aspects)]}\n{parent}"
            )


def _annotations(
    rng: np.random.Generator, biclusters: Sequence[_Bicluster], symbols: pl.Series
) -> str:
    """Every gene has two terms at random. Most genes of bicluster n also have term n."""
    genes = symbols.drop_nulls().unique(maintain_order=True).to_list()
    pairs = [(gene, term) for gene in genes for term in rng.integers(0, _TERMS, 2)]
    for term, bicluster in enumerate(biclusters):
        own = symbols.gather(bicluster.probes).drop_nulls()
        pairs += [(gene, term) for gene in own if rng.random() < 0.7]
    aspects, relations = list(_ASPECTS), ("involved_in", "enables", "located_in")
    lines = (
        f"SIM\t{gene}\t{gene}\t{relations[term % 3]}\t{_term_id(2, term)}\tSIM:0\tIEA\t\t"
        f"{aspects[term % 3]}\tsimulated gene\t\tprotein\ttaxon:9606\t20000101\tnosomap\t\t\n"
        for gene, term in dict.fromkeys(pairs)
    )
    return "!gaf-version: 2.2\n!Simulated by nosomap.\n" + "".join(lines)
