"""Loads omics files of any format into the tables samples, features and matrix."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError, suggest
from nosomap.sources.annotation import names_platform, read_annotation
from nosomap.sources.assay import Assay
from nosomap.sources.geo import GeoFile
from nosomap.sources.omics_formats import is_geo, plink_bed
from nosomap.sources.omics_tables import write_tables
from nosomap.sources.plain_matrix import read_matrix
from nosomap.sources.platforms import geo_annotation, on_platform
from nosomap.sources.samples import SampleSheet, check_ids, read_sheet, with_sheet
from nosomap.sources.text_files import checksum
from nosomap.sources.user_tables import read_table
from nosomap.storage.draft import drafting
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store, usable_name

FORMATS = ("matrix", "transposed", "genotypes", "platform")


@dataclass(frozen=True)
class OmicsFiles:
    """What the user gave. `platform` may be an accession, to choose among a file's platforms."""

    matrix: Path
    samples: Path | None = None
    platform: Path | None = None
    format: str | None = None


def load_omics(store: Store, files: OmicsFiles, name: str, *, replace: bool = False) -> Schema:
    """A file with several platforms gives a dataset for each. The first is `name`."""
    if files.format not in (None, *FORMATS):
        raise NosomapError(
            f"'{files.format}' is no omics format. {suggest(str(files.format), FORMATS)} "
            "GEO and PLINK files, and the type of a table's file, need no --format."
        )
    with ExitStack() as stack:
        first = stack.enter_context(drafting(store, name, replace=replace))
        sheet = _sheet(files.samples, first.scratch) if files.samples else None
        assays, parts = _assays(files, sheet, first.scratch)
        assays, platform_file = on_platform(assays, files.matrix, files.platform, first.scratch)
        names = [name, *(usable_name(f"{name[:45]}_{each.platform}") for each in assays[1:])]
        drafts = [first]
        drafts += [stack.enter_context(drafting(store, n, replace=replace)) for n in names[1:]]
        if len(assays) > 1:
            assays[0].notes.append(_split_note(assays, names))

        content = list(map(checksum, parts))
        given = {"samples": files.samples, "platform": platform_file}
        others = {part: checksum(path) for part, path in given.items() if path}
        for draft, assay in zip(drafts, assays, strict=True):
            draft.claim({"matrix": digest([content, files.format, assay.platform]), **others})

        def write(at: int) -> Schema:
            draft, assay = drafts[at], assays[at]
            check_ids(str(files.matrix), assay.samples["sample_id"].to_list())
            if sheet:
                assay.samples = with_sheet(assay.samples, sheet, assay.notes)
                assay.simulated |= sheet.simulated
            details = write_tables(
                str(files.matrix), assay, draft.folder, files.format == "genotypes"
            )
            return draft.finish(details, details["block_sizes"])

        schema, *_ = side_by_side(write, range(len(assays)))
        return schema


def _sheet(path: Path, scratch: Path) -> SampleSheet:
    return GeoFile.read(path, scratch).sheet() if is_geo(path) else read_sheet(path, scratch)


def _assays(
    files: OmicsFiles, sheet: SampleSheet | None, scratch: Path
) -> tuple[list[Assay], list[Path]]:
    """The matrices in the main file, and the files that they are read from."""
    path = files.matrix
    if bed := plink_bed(path):
        from nosomap.sources.plink import plink_files, read_plink

        return [read_plink(bed)], plink_files(bed)
    if is_geo(path):
        geo = GeoFile.read(path, scratch)
        if files.format != "platform" and (assays := geo.assays()):
            return assays, [path]
        annotation, simulated = geo_annotation(geo, None), geo.simulated
    else:
        table = read_table(path, scratch)
        if files.format != "platform" and not names_platform(table):
            transposed = {"matrix": False, "transposed": True}.get(files.format or "")
            return [read_matrix(table, sheet, transposed, scratch)], [path]
        annotation, simulated = read_annotation(table), False
    if sheet or files.platform:
        raise NosomapError(
            f"{path} is a platform's annotation. Give the matrix as PATH, and this as --platform."
        )
    nobody = pl.DataFrame(schema={"sample_id": pl.String})
    alone = Assay("platform annotation", nobody, annotation=annotation, simulated=simulated)
    alone.platform = annotation.accession
    return [alone], [path]


def _split_note(assays: list[Assay], names: list[str]) -> str:
    each = (
        f"'{name}' has the {assay.samples.height} samples on {assay.platform}"
        for assay, name in zip(assays, names, strict=True)
    )
    return (
        f"Values of different platforms cannot be compared, so each is a dataset: "
        f"{'; '.join(each)}. For one alone, add --platform {assays[-1].platform}."
    )
