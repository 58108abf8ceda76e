"""Reads the Gene Ontology from an OBO file, and gene sets from a GMT file."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError
from nosomap.sources.text_files import opened_text

TERM_ID = r"GO:\d{7}"
TERMS = dict.fromkeys(("term", "name", "namespace"), pl.String)
# A gene of a term also belongs to these neighbours. has_part and regulates say no such thing.
_UPWARD = ("is_a", "part_of")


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
    import obonet

    advice = "Give an OBO file such as go-basic.obo, which `nosomap download go` fetches."
    with opened_text(path) as lines:
        try:
            graph = obonet.read_obo(lines, ignore_obsolete=False)
        except UnicodeDecodeError:
            raise
        except (ValueError, KeyError) as error:
            raise NosomapError(f"{path} is not in the OBO format. {advice}") from error
    stanzas = {term: stanza for term, stanza in graph.nodes(data=True) if stanza}
    live = {term for term, stanza in stanzas.items() if stanza.get("is_obsolete") != "true"}
    if not live:
        raise NosomapError(f"{path} has no terms. {advice}")
    parents = {
        term: [up for _, up, kind in graph.out_edges(term, keys=True) if kind in _UPWARD]
        for term in live
    }
    if lacking := sorted({up for ups in parents.values() for up in ups} - stanzas.keys()):
        raise NosomapError(
            f"{path} refers to terms that it lacks, such as {lacking[0]}, so it is probably cut "
            "off. Download or copy it again."
        )
    current: dict[str, str] = {}
    obsolete = set()
    for term, stanza in stanzas.items():
        ids = [term, *stanza.get("alt_id", [])]
        successors = [term] if term in live else stanza.get("replaced_by", [])
        if len(successors) == 1 and successors[0] in live:
            current |= dict.fromkeys(ids, successors[0])
        else:
            obsolete.update(ids)
    rows = [(t, stanzas[t].get("name", t), stanzas[t].get("namespace", "")) for t in sorted(live)]
    return Ontology(
        pl.DataFrame(rows, schema=TERMS, orient="row"),
        {term: [up for up in ups if up in live] for term, ups in parents.items()},
        current,
        obsolete,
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
