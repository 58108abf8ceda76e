"""Loads omics files of any format into the tables samples, features and matrix."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError, suggest
from nosomap.sources.annotation import ACCESSION, names_platform, read_annotation
from nosomap.sources.assay import Annotation, Assay
from nosomap.sources.geo import GeoFile
from nosomap.sources.omics_files import is_geo, plink_bed
from nosomap.sources.omics_tables import write_tables
from nosomap.sources.plain_matrix import read_matrix
from nosomap.sources.samples import SampleSheet, check_ids, read_sheet, with_sheet
from nosomap.sources.side_by_side import side_by_side
from nosomap.sources.text_files import checksum
from nosomap.sources.user_tables import read_table
from nosomap.storage.draft import drafting
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store, usable_name

FORMATS = ("matrix", "transposed", "genotypes", "platform")
_PLATFORM_ENDINGS = (".annot.gz", ".annot", ".soft.gz", ".soft", ".txt.gz", ".txt")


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
        assays, platform_file = _chosen(assays, files, first.scratch)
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
        annotation, simulated = _geo_annotation(geo, None), geo.simulated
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


def _geo_annotation(geo: GeoFile, accession: str | None) -> Annotation:
    if annotation := geo.annotation(accession):
        return annotation
    raise NosomapError(
        f"{geo.path} has no platform table. Get a platform's with: nosomap download "
        f"{accession or 'GPL...'}"
    )


def _chosen(
    assays: list[Assay], files: OmicsFiles, scratch: Path
) -> tuple[list[Assay], Path | None]:
    """The assays that --platform asks for, and the file that they are annotated from."""
    path, first = files.platform or _platform_beside(files.matrix, assays), assays[0]
    if path is None:
        return assays, None
    annotation = None
    if ACCESSION.fullmatch(str(path).upper()) and not path.exists():
        accession: str | None = str(path).upper()
    elif is_geo(path):
        annotation = _geo_annotation(GeoFile.read(path, scratch), first.platform)
    else:
        annotation = read_annotation(read_table(path, scratch))
    if annotation:
        accession = annotation.accession
    if len(assays) == 1 and annotation and not (accession and first.platform):
        chosen = first
    else:
        chosen = _on_platform(assays, accession, files.matrix, path)
    if annotation is None and chosen.annotation is None:
        raise NosomapError(
            f"{files.matrix} has no annotation of its own. Give --platform a file, such as "
            f"the one from: nosomap download {accession}"
        )
    chosen.annotation = annotation or chosen.annotation
    if not files.platform:
        chosen.notes.append(f"The features are annotated from {path.name}, beside the matrix.")
    chosen.notes += [
        f"The {other.samples.height} samples on {other.platform} were not loaded."
        for other in assays
        if other is not chosen
    ]
    return [chosen], path if annotation else None


def _on_platform(assays: list[Assay], accession: str | None, matrix: Path, given: Path) -> Assay:
    for assay in assays:
        if accession and assay.platform == accession:
            return assay
    platforms = " and ".join(assay.platform or "no named platform" for assay in assays)
    raise NosomapError(
        f"{matrix} is on {platforms}, but --platform {given} is for "
        f"{accession or 'no named platform'}. Give the annotation of the matrix's own platform."
    )


def _platform_beside(matrix: Path, assays: list[Assay]) -> Path | None:
    """Downloads and simulations put a series and its platform in one folder."""
    assay = assays[0]
    if len(assays) > 1 or assay.annotation or not ACCESSION.fullmatch(assay.platform or ""):
        return None
    paths = (matrix.with_name(f"{assay.platform}{ending}") for ending in _PLATFORM_ENDINGS)
    return next((path for path in paths if path.is_file()), None) if assay.chunks else None


def _split_note(assays: list[Assay], names: list[str]) -> str:
    each = (
        f"'{name}' has the {assay.samples.height} samples on {assay.platform}"
        for assay, name in zip(assays, names, strict=True)
    )
    return (
        f"Values of different platforms cannot be compared, so each is a dataset: "
        f"{'; '.join(each)}. For one alone, add --platform {assays[-1].platform}."
    )
