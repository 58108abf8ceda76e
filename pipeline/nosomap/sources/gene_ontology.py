"""Reads the Gene Ontology from an OBO file, and gene sets from a GMT file."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError
from nosomap.sources.text_files import check_file, opened_text, whole_lines

TERM_ID = r"GO:\d{7}"
TERMS = dict.fromkeys(("term", "name", "namespace"), pl.String)
# A gene of a term also belongs to these neighbours. has_part and regulates say no such thing.
_UPWARD = ("is_a", "part_of")
_USED_TAG = r"^(id|name|namespace|is_a|relationship|alt_id|replaced_by|is_obsolete):"
_MODIFIERS_AND_COMMENT = r"(\s\{[^{}]*\})?(\s!.*)?$"
_MAX_OBO_BYTES = 10**9


@dataclass(frozen=True)
class Ontology:
    """`terms` are the live ones. `current` maps every id that stands for one of them to it."""

    terms: pl.DataFrame
    parents: dict[str, list[str]]
    current: dict[str, str]
    obsolete: set[str]

    def lineage(self, term: str) -> set[str]:
        """The term and its ancestors."""
        found, waiting = {term}, [term]
        while waiting:
            new = [parent for parent in self.parents[waiting.pop()] if parent not in found]
            found.update(new)
            waiting += new
        return found


def read_ontology(path: Path) -> Ontology:
    tagged = _tagged(path)

    def values(*tags: str) -> dict[str, list[str]]:
        rows = tagged.filter(pl.col("tag").is_in(tags))
        return dict(rows.group_by("term", maintain_order=True).agg("value").iter_rows())

    retired = tagged.filter(tag="is_obsolete", value="true")["term"]
    terms = tagged.filter(tag="id").select("term").unique(maintain_order=True)
    every, live = terms["term"].to_list(), set(terms["term"]) - set(retired)
    if not live:
        raise NosomapError(
            f"{path} has no terms in the OBO format. Give a file such as go-basic.obo, which "
            "`nosomap download go` fetches."
        )
    upward, other_ids, replacements = values(*_UPWARD), values("alt_id"), values("replaced_by")
    parents = {term: upward.get(term, []) for term in live}
    if lacking := sorted({up for ups in parents.values() for up in ups}.difference(every)):
        raise NosomapError(
            f"{path} refers to terms that it lacks, such as {lacking[0]}, so it is probably cut "
            "off. Download or copy it again."
        )

    current: dict[str, str] = {}
    obsolete = set()
    for term in every:
        ids = [term, *other_ids.get(term, [])]
        successors = [term] if term in live else replacements.get(term, [])
        if len(successors) == 1 and successors[0] in live:
            current |= dict.fromkeys(ids, successors[0])
        else:
            obsolete.update(ids)
    for tag in ("name", "namespace"):
        own = tagged.filter(tag=tag).select("term", pl.col("value").alias(tag))
        terms = terms.join(own.unique("term", keep="last"), on="term", how="left")
    described = terms.join(retired.to_frame(), on="term", how="anti").select(
        "term", pl.coalesce("name", "term"), pl.col("namespace").fill_null("")
    )
    return Ontology(
        described.sort("term"),
        {term: [up for up in ups if up in live] for term, ups in parents.items()},
        current,
        obsolete,
    )


def _tagged(path: Path) -> pl.DataFrame:
    """(term, tag, value) for the lines of [Term] stanzas that an `Ontology` needs."""
    check_file(path, _MAX_OBO_BYTES)
    with opened_text(path) as text:
        pieces = [
            pl.Series([piece]).str.split("\n").explode().str.strip_chars()
            for piece in whole_lines(path, text, _MAX_OBO_BYTES, 1 << 22)
        ]
    line, value = pl.col("line"), pl.col("value")
    heading = line.str.starts_with("[")
    return (
        pl.LazyFrame({"line": pl.concat([pl.Series(dtype=pl.String), *pieces])})
        .with_columns(stanza=heading.cum_sum(), kind=pl.when(heading).then(line).forward_fill())
        .filter(line.str.contains(_USED_TAG), kind="[Term]")
        .select(
            "stanza",
            line.str.replace(r"^relationship:\s*(\S+)\s", "${1}:")
            .str.splitn(":", 2)
            .struct.rename_fields(["tag", "value"])
            .struct.unnest(),
        )
        .with_columns(value.str.replace(_MODIFIERS_AND_COMMENT, "").str.strip_chars())
        .with_columns(term=value.filter(pl.col("tag") == "id").first().over("stanza"))
        .drop_nulls()
        .collect()
    )


def read_gmt(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sets as terms, and their members as (gene, term)."""
    with opened_text(path) as lines:
        rows = [[field.strip() for field in line.split("\t")] for line in lines if line.strip()]
    sets = [(row[0], [gene for gene in row[2:] if gene]) for row in rows if any(row[2:])]
    if 2 * len(sets) <= len(rows):
        raise NosomapError(
            f"{path} is not in the GMT format. Each line needs a set's name, a description and "
            "its genes, with tabs between them."
        )
    named = pl.DataFrame(sets, schema=["title", "gene"], orient="row")
    ending = rf"\s*\(({TERM_ID})\)$"
    named = named.with_columns(
        term=pl.coalesce(pl.col("title").str.extract(ending), "title"),
        name=pl.col("title").str.replace(ending, ""),
        namespace=pl.lit(re.sub(r"(\.gmt)?(\.gz)?$", "", path.name, count=1)),
    )
    terms = named.select(*TERMS).unique("term", keep="first", maintain_order=True)
    return terms, named.select("gene", "term").explode("gene")
