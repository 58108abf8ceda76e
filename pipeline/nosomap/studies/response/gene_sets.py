"""Joins the user's GO files to the dataset's genes, and tests each bicluster against them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError, suggest
from nosomap.methods.enrichment import GeneSets
from nosomap.sources.gene_annotations import read_annotations
from nosomap.sources.gene_ontology import TERMS, Ontology, read_gmt, read_ontology
from nosomap.storage.frames import read
from nosomap.storage.store import Schema
from nosomap.studies.response.job import EnrichmentSettings

HOW_TO_GET = (
    "No GO files were given, so the biclusters were not tested for enrichment. Fetch them with "
    "`nosomap download go`, and name them in enrichment.ontology and enrichment.annotations."
)
_FEW_ANNOTATED = 0.1


@dataclass(frozen=True)
class Library:
    """Gene sets, and the (feature_id, gene) of each feature that stands for one gene."""

    sets: GeneSets
    genes: pl.DataFrame


def read_libraries(
    dataset: Schema, settings: EnrichmentSettings, locate: Callable[[str], Path]
) -> tuple[list[Library], list[str]]:
    """One library per source, and notes on what was left out."""
    if not settings.files:
        return [], [HOW_TO_GET]
    names = _gene_names(dataset, settings.genes)
    libraries: list[Library] = []
    notes: list[str] = []

    def add(file: str, terms: pl.DataFrame, pairs: pl.DataFrame, genes: pl.DataFrame) -> None:
        sets = GeneSets.of(terms, pairs, genes["gene"])
        sets = sets.among(sets.genes, settings.min_size, settings.max_size)
        libraries.append(Library(sets, genes))
        covered = pairs["gene"].n_unique()
        if not sets.terms.height:
            notes.append(
                f"No term of {file} has {settings.min_size} to {settings.max_size:,} measured "
                "genes, so none was tested. See enrichment.min_size and enrichment.max_size."
            )
        elif covered < _FEW_ANNOTATED * len(sets.genes):
            notes.append(
                f"{file} annotates only {covered:,} of {len(sets.genes):,} measured genes. "
                "Check that it is for this species."
            )

    if settings.ontology and settings.annotations:
        ontology = read_ontology(locate(settings.ontology))
        wanted = set(pl.concat(names)["gene"])
        read = read_annotations(locate(settings.annotations), wanted)
        pairs, genes = _best_match(settings.annotations, read, names)
        notes += _lost_terms(pairs["term"], ontology)
        add(settings.annotations, ontology.terms, propagated(pairs, ontology), genes)
    for file in settings.gene_sets:
        terms, pairs = read_gmt(locate(file))
        upper = pairs.with_columns(pl.col("gene").str.to_uppercase())
        add(file, terms, *_best_match(file, [upper], names))
    return libraries, notes


def propagated(pairs: pl.DataFrame, ontology: Ontology) -> pl.DataFrame:
    """Each gene with its terms under their current ids, and with all their ancestors."""
    used = [term for term in pairs["term"].unique() if term in ontology.current]
    lineages = pl.DataFrame(
        [(term, list(ontology.lineage(ontology.current[term]))) for term in used],
        {"term": pl.String, "lineage": pl.List(pl.String)},
        orient="row",
    )
    return pairs.join(lineages, on="term").select("gene", term="lineage").explode("term").unique()


def _gene_names(dataset: Schema, asked: str | None) -> list[pl.DataFrame]:
    """(feature_id, gene) for each column that may name genes."""
    features = read(dataset.files("features"))
    if asked and asked not in features:
        raise NosomapError(
            f"enrichment.genes: the features have no column '{asked}'. "
            + suggest(asked, features.columns)
        )
    columns = (
        [asked] if asked else [name for name in ("gene_symbol", "gene_id") if name in features]
    )
    # A probe of several genes would count a whole gene family for one measurement.
    usable = (pl.col("gene") != "") & ~pl.col("gene").str.contains("///", literal=True)
    if not columns:
        # Probes are often numbered, and a number would pass for an Entrez id.
        columns, usable = ["feature_id"], usable & pl.col("gene").str.contains(r"\D")
    genes = (pl.col(name).cast(pl.String).str.strip_chars().str.to_uppercase() for name in columns)
    return [features.select("feature_id", gene=gene).filter(usable) for gene in genes]


def _best_match(
    file: str, annotations: list[pl.DataFrame], names: list[pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The way of naming genes under which the file and the features share the most."""
    joined = [
        (pairs.join(genes, on="gene", how="semi"), genes)
        for pairs in annotations
        for genes in names
    ]
    pairs, genes = max(joined, key=lambda each: each[0]["gene"].n_unique())
    if not pairs.height:
        ours = ", ".join(genes["gene"].head(3)) or "numbers"
        raise NosomapError(
            f"No gene of {file} is among the dataset's features, whose names are such as {ours}. "
            "Check the species, load the dataset with --platform FILE, or set enrichment.genes "
            "to the column of features that names genes as the file does."
        )
    return pairs, genes


def _lost_terms(terms: pl.Series, ontology: Ontology) -> list[str]:
    lost = terms.filter(~terms.is_in(list(ontology.current)))
    obsolete = int(lost.is_in(list(ontology.obsolete)).sum())
    note = (
        f"Of {len(terms):,} GO annotations of measured genes, {obsolete:,} name obsolete terms "
        f"and {len(lost) - obsolete:,} name terms that the ontology lacks. Those were left out. "
        "Files of the same release avoid this."
    )
    return [note] if len(lost) else []


def enrich(
    out: Path,
    libraries: Sequence[Library],
    settings: EnrichmentSettings,
    members: Path,
    measured: Path,
) -> None:
    """The background is every gene that could have been selected."""
    features = read(members)
    candidates = read(measured)
    found = [_no_enrichment()]
    for library in libraries:
        background = library.genes.join(candidates, on="feature_id", how="semi")["gene"]
        sets = library.sets.among(background, settings.min_size, settings.max_size)
        genes = features.join(library.genes, on="feature_id")
        for (protocol, number), own in sorted(
            genes.partition_by("protocol", "bicluster", as_dict=True).items()
        ):
            labels = pl.lit(protocol).alias("protocol"), pl.lit(number, pl.Int64).alias("bicluster")
            found.append(sets.enrichment(own["gene"]).select(*labels, pl.all()))
    pl.concat(found).sort("bicluster", "p", "term", "namespace").write_parquet(
        out / "enrichment.parquet"
    )


def _no_enrichment() -> pl.DataFrame:
    return pl.DataFrame(
        schema={"protocol": pl.String, "bicluster": pl.Int64, **TERMS}
        | dict.fromkeys(("hits", "size"), pl.Int64)
        | dict.fromkeys(("expected", "p", "q"), pl.Float64)
        | {"genes": pl.List(pl.String)}
    )
