"""Reads which genes have which GO terms: GAF, NCBI's gene2go, or a table."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError
from nosomap.sources.gene_ontology import TERM_ID
from nosomap.sources.text_files import opened_text, whole_lines

_HEAD_LINES = 2_000
_PIECE = 1 << 24  # characters
_GAF_FIELDS, _GENE2GO_FIELDS = 15, 8
_GENE_HEADING = r"symbol|entrez|hgnc|ensembl|gene(.?(id|name))?$"


@dataclass(frozen=True)
class _Layout:
    """Positions of columns. `genes` can name a row's gene in several ways."""

    skipped: int
    separator: str
    genes: list[int]
    term: int
    qualifier: int | None
    quote: str | None = None


def read_annotations(path: Path, wanted: Collection[str]) -> list[pl.DataFrame]:
    """Distinct (gene, term) pairs of the `wanted` genes, once for each way that it names genes.

    Genes are in upper case. Annotations that say NOT are left out.
    """
    with opened_text(path) as text:
        head = list(islice(text, _HEAD_LINES))
        layout = _layout(path, head)
        first = "".join(head[layout.skipped :])
        # A quoted cell may span lines. gene2go, which has gigabytes, has no quotes.
        pieces = (
            [first + text.read()]
            if layout.quote
            else chain([first], whole_lines(path, text, chunk=_PIECE))
        )
        genes = pl.Series(list(wanted), dtype=pl.String)
        found = [_pairs(path, piece, layout, genes) for piece in pieces]
    return [pl.concat(parts).unique() for parts in zip(*found, strict=True)]


def _pairs(path: Path, lines: str, layout: _Layout, wanted: pl.Series) -> list[pl.DataFrame]:
    width = max(*layout.genes, layout.term, layout.qualifier or 0) + 1
    rows = pl.scan_csv(
        lines.encode(),
        has_header=False,
        separator=layout.separator,
        quote_char=layout.quote,
        comment_prefix="!",
        schema={str(at): pl.String for at in range(width)},
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )
    if layout.qualifier is not None:
        negated = pl.nth(layout.qualifier).str.contains(r"(?i)\bNOT\b")
        rows = rows.filter(~negated.fill_null(False))
    genes = [pl.nth(at).str.strip_chars().str.to_uppercase() for at in layout.genes]
    terms = pl.nth(layout.term).str.extract_all(TERM_ID)
    pairs = (rows.select(gene=gene, term=terms) for gene in genes)
    try:
        return pl.collect_all(
            each.filter(pl.col("gene").is_in(wanted.implode())).explode("term").drop_nulls()
            for each in pairs
        )
    except pl.exceptions.ComputeError as error:
        raise NosomapError(
            f"{path} cannot be read ({str(error).splitlines()[0][:200]}). "
            "Look for an unclosed quote, and correct the file."
        ) from error


def _is_gaf(fields: list[str]) -> bool:
    return len(fields) >= _GAF_FIELDS and bool(re.fullmatch(TERM_ID, fields[4].strip()))


def _layout(path: Path, head: list[str]) -> _Layout:
    advice = (
        "Give a GAF file, NCBI's gene2go, or a table with a column of genes and one of GO ids. "
        "A GMT file goes in enrichment.gene_sets."
    )
    rows = (at for at, line in enumerate(head) if line[0] not in "!#" and re.search(TERM_ID, line))
    if (first := next(rows, None)) is None:
        raise NosomapError(f"{path} has no GO id, such as GO:0006954, near its start. {advice}")
    fields = head[first].split("\t")
    if _is_gaf(fields):
        return _Layout(first, "\t", [2, 1], 4, 3)
    if len(fields) == _GENE2GO_FIELDS and re.match(rf"\d+\t\d+\t{TERM_ID}\t", head[first]):
        return _Layout(first, "\t", [1], 2, 4)

    for separator in "\t,;|":
        reader = csv.reader(head[: first + 1], delimiter=separator)
        *above, (fields, _) = ((row, reader.line_num) for row in reader)
        terms = [at for at, field in enumerate(fields) if re.match(rf"\s*{TERM_ID}", field)]
        if terms and len(fields) > len(terms):
            break
    else:
        raise NosomapError(f"Line {first + 1} of {path} has no gene beside a GO id. {advice}")
    skipped = above[-1][1] if above else 0
    if _is_gaf(fields):  # as a spreadsheet saves it
        return _Layout(skipped, separator, [2, 1], 4, 3, '"')
    header = next((row for row, _ in above if len(row) >= len(fields) and all(row[1:2])), [])
    others = {at: name.strip().lower() for at, name in enumerate(header) if at not in terms}
    genes = [at for at, name in others.items() if re.search(_GENE_HEADING, name)]
    qualifier = next((at for at, name in others.items() if name == "qualifier"), None)
    unnamed = [at for at in range(len(fields)) if at not in terms][:1]
    return _Layout(skipped, separator, genes or unnamed, terms[0], qualifier, '"')
