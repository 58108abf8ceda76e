"""The table `features`: a matrix's ids, with a platform's annotation under standard names."""

import re
from collections.abc import Iterable
from itertools import chain

import polars as pl

from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError
from nosomap.sources.assay import Annotation
from nosomap.sources.table_pieces import pieces_of, text_cells
from nosomap.sources.text_tables import TextTable, column_names, some

ACCESSION = re.compile(r"GPL\d+")
LIST_MARK = " /// "

# What the makers of arrays call each standard column, best first.
STANDARD = {
    "gene_symbol": (
        *("gene_symbol", "symbol", "gene_symbols", "genesymbol", "hgnc_symbol", "ilmn_gene"),
        *("ucsc_refgene_name", "gene_name", "gene"),
    ),
    "gene_id": ("gene_id", "entrez_gene_id", "entrez_id", "entrezid", "entrez", "geneid"),
    "chromosome": ("chromosome", "chr", "chrom"),
    "position": (
        *("position", "physical_position", "pos", "bp", "mapinfo", "range_start"),
        "probe_coordinates",
    ),
}


def names_platform(table: TextTable) -> bool:
    """Whether the table is platform, probe and symbol, with no header."""
    return len(table.header) == 3 and bool(ACCESSION.fullmatch(table.header[0]))


def read_annotation(table: TextTable, accession: str | None = None) -> Annotation:
    def read(piece: bytes) -> pl.DataFrame:
        return tidied(text_cells(table, piece, range(len(table.header))))

    header, pieces = table.header, pieces_of(table)
    if has_no_header := names_platform(table):
        pieces = chain([table.delimiter.join(header).encode()], pieces)
    frame = pl.concat(list(side_by_side(read, pieces)) or [read(b"")])
    if has_no_header:
        frame, accession, header = frame.drop("c0"), header[0], ("id", "gene_symbol")
    frame.columns = column_names(header, taken=["feature_id"])
    unnamed = (name for name, cell in zip(frame.columns[1:], header[1:], strict=True) if not cell)
    frame = frame.drop(name for name in unnamed if frame[name].is_null().all())
    return Annotation(table.label, frame, accession)


def tidied(text: pl.DataFrame) -> pl.DataFrame:
    cells = pl.all()
    filled = pl.when((cells != "") & (cells != "---")).then(cells)
    return text.select(cells.str.strip_chars()).select(filled)


def keyed(annotation: Annotation, ids: pl.Series | None = None) -> pl.DataFrame:
    """One row per feature_id. The key is the first column that holds any of `ids`."""
    table = annotation.table
    key = table.columns[0]
    if ids is not None:
        holding = (column.name for column in table if column.is_in(ids.implode()).any())
        if not (key := next(holding, "")):
            raise NosomapError(
                f"{annotation.label} has none of the matrix's features, such as "
                f"{some(ids.head(2))}. Give the annotation of this matrix's platform."
            )
    table = table.filter(pl.col(key).is_not_null())
    table = table.select(pl.col(key).alias("feature_id"), pl.exclude(key))
    if table["feature_id"].is_unique().all():
        return table
    lists = pl.all().drop_nulls().unique(maintain_order=True).str.join(LIST_MARK)
    return tidied(table.group_by("feature_id", maintain_order=True).agg(lists))


def annotated(features: pl.DataFrame, annotation: Annotation, notes: list[str]) -> pl.DataFrame:
    """`features` in their order. The annotation's columns come before any that they have."""
    table = standardised(keyed(annotation, features["feature_id"]))
    if absent := (~features["feature_id"].is_in(table["feature_id"].implode())).sum():
        notes.append(f"{absent:,} of {features.height:,} features are not in {annotation.label}.")
    own = features.drop("feature_id")
    joined = features.select("feature_id").join(table, "feature_id", "left", maintain_order="left")
    names = column_names(own.columns, taken=joined.columns)
    return joined.with_columns(c.alias(name) for c, name in zip(own, names, strict=True))


def standardised(features: pl.DataFrame) -> pl.DataFrame:
    """Give gene_symbol, gene_id, chromosome and position their names and spellings."""
    for name, aliases in STANDARD.items():
        if alias := next((alias for alias in aliases if alias in features.columns), None):
            features = features.rename({alias: name})
    derived = {name: value for name, value in _derived(features) if name not in features.columns}
    features = features.with_columns(**derived)

    present = [name for name in STANDARD if name in features.columns]
    return pl.DataFrame(
        [
            features["feature_id"],
            *(_respelled(features[name]) for name in present),
            *features.drop("feature_id", *present),
        ]
    )


def _respelled(column: pl.Series) -> pl.Series:
    if column.name == "gene_symbol":
        if not column.str.contains(";").any():
            return column
        symbols = pl.first().str.replace_all(";", LIST_MARK).str.split(LIST_MARK)
        return column.to_frame().select(_as_list(symbols)).to_series()
    column = column.str.strip_suffix(".0")  # pandas writes whole numbers so, if some are missing.
    if column.name == "chromosome":
        bare = column.str.to_uppercase().str.replace(r"^(CHR(OMOSOME)?[ _]?)?0*", "")
        return bare.replace({"M": "MT", "": None, "NA": None, "UN": None})
    if column.name == "position":
        # A position is whole, so any mark before three digits groups thousands. Of a range
        # or a list, the first number counts.
        grouped = column.str.extract(r"^([0-9]{1,3}([.,\s][0-9]{3})+)$").str.replace_all(r"\D", "")
        first = column.str.extract(r"^([0-9]+(\.[0-9]+)?([eE]\+?[0-9]+)?)")
        places = grouped.fill_null(first).cast(pl.Float64).cast(pl.Int64, strict=False)
        return places.replace(0, None)
    return column.replace("NA", None)


def _derived(features: pl.DataFrame) -> Iterable[tuple[str, pl.Expr]]:
    if "chromosome_annotation" in features.columns:  # Chromosome 17, NC_000017.9 (1500..1534)
        place = pl.col("chromosome_annotation")
        yield "chromosome", place.str.extract(r"^Chromosome (\w+)")
        yield "position", place.str.extract(r"\((\d+)\.\.")
    if "gene_assignment" in features.columns:  # transcript // symbol // title // band // id /// ...
        genes = pl.col("gene_assignment").str.split(LIST_MARK)
        for name, at in (("gene_symbol", 1), ("gene_id", 4)):
            part = pl.element().str.split(" // ").list.get(at, null_on_oob=True)
            yield name, _as_list(genes.list.eval(part))


def _as_list(parts: pl.Expr) -> pl.Expr:
    named = pl.element().str.strip_chars().replace(["", "---"], None).drop_nulls()
    return parts.list.eval(named.unique(maintain_order=True)).list.join(LIST_MARK).replace("", None)
