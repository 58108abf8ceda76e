"""Tells what kind of data a path holds, and loads it."""

from dataclasses import dataclass
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources import meds, mimic, omop
from nosomap.sources.extract import load_extract
from nosomap.sources.extract_columns import is_extract
from nosomap.sources.omics_files import is_geo, omics_file, plink_bed
from nosomap.sources.table_files import TableFolder
from nosomap.sources.user_tables import read_header
from nosomap.storage.draft import Draft, drafting
from nosomap.storage.store import Schema, Store

_EVENT_COLUMNS = {"subject_id", "time", "code", "numeric_value"}


@dataclass(frozen=True)
class Source:
    """What the user gave to `load`."""

    path: Path
    samples: Path | None = None
    platform: Path | None = None
    columns: Path | None = None
    tables: tuple[str, ...] = ()
    format: str | None = None


def load(store: Store, source: Source, name: str, *, replace: bool) -> Schema:
    file = omics_file(source.path)
    if file and source.tables:
        raise NosomapError(f"--table is for MIMIC and OMOP, and {file} is neither. Leave it out.")
    if file and not _is_extract(source, file):
        from nosomap.sources.omics import OmicsFiles, load_omics

        files = OmicsFiles(file, source.samples, source.platform, source.format)
        return load_omics(store, files, name, replace=replace)

    if source.samples or source.platform:
        kind = "is read as an extract" if file else "is a folder or a zip"
        raise NosomapError(
            f"--samples and --platform go with a matrix file, and {source.path} {kind}. "
            "Give the matrix file itself, with no --columns."
        )
    with drafting(store, name, replace=replace) as draft:
        return load_extract(draft, file, source.columns) if file else _load_folder(draft, source)


def _is_extract(source: Source, file: Path) -> bool:
    if source.columns or source.format == "extract":
        return True
    if source.samples or source.platform or source.format or plink_bed(file) or is_geo(file):
        return False
    header = read_header(file)
    if _EVENT_COLUMNS.issubset(header):
        raise NosomapError(f"{file} is one shard of MEDS. Give the dataset's folder.")
    return is_extract(header)


def _load_folder(draft: Draft, source: Source) -> Schema:
    if source.columns or source.format == "extract":
        raise NosomapError(
            f"An extract is one file, and {source.path} is a folder or a zip. Give the file itself."
        )
    folder = TableFolder(source.path, source.format)
    of_mimic, of_omop = (len({*model.TABLES} & {*folder.tables()}) for model in (mimic, omop))
    if of_mimic == len(mimic.TABLES) and of_omop == len(omop.TABLES):
        raise NosomapError(f"{source.path} holds both MIMIC and OMOP. Give the folder of one.")
    if of_omop > of_mimic or of_omop == len(omop.TABLES):
        return omop.load_omop(draft, folder, source.tables)
    if of_mimic:
        return mimic.load_mimic(draft, folder, source.tables)
    if not meds.shards_of(folder):
        raise NosomapError(
            f"{source.path} has no tables of MIMIC ({', '.join(mimic.TABLES)}), of OMOP "
            f"({', '.join(omop.TABLES)}) or of MEDS (data/*.parquet). For an extract or omics "
            "data, give the file itself."
        )
    if source.tables:
        raise NosomapError("--table is for MIMIC and OMOP, and MEDS has no others. Leave it out.")
    return meds.load_meds(draft, folder)
