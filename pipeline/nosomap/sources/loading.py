"""Tells what kind of data a path holds, and loads it.

Each reader is imported only when it is needed, since imports are most of a small load's time.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources.omics_formats import is_geo, omics_file, plink_bed
from nosomap.storage.draft import drafting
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
    try:
        return _load(store, source, name, replace=replace)
    except NosomapError as error:
        if sheets := [*_sheet_notes(source.path), *_sheet_notes(source.samples)]:
            raise type(error)("\n".join([str(error), *sheets])) from error
        raise


def _sheet_notes(path: Path | None) -> list[str]:
    """A refusal makes no sense to somebody who meant another sheet."""
    from nosomap.sources.binary_tables import is_workbook, workbook_cells

    with suppress(NosomapError):
        return workbook_cells(path, 1)[1] if path and is_workbook(path) else []
    return []


def _load(store: Store, source: Source, name: str, *, replace: bool) -> Schema:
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
    if file:
        from nosomap.sources.extract import load_extract

        with drafting(store, name, replace=replace) as draft:
            return load_extract(draft, file, source.columns)
    if source.columns or source.format == "extract":
        raise NosomapError(
            f"An extract is one file, and {source.path} is a folder or a zip. Give the file itself."
        )
    from nosomap.sources.clinical_folders import load_folder
    from nosomap.sources.table_folders import TableFolder

    with drafting(store, name, replace=replace) as draft:
        return load_folder(draft, TableFolder(source.path, source.format), source.tables)


def _is_extract(source: Source, file: Path) -> bool:
    if source.columns or source.format == "extract":
        return True
    if source.samples or source.platform or source.format or plink_bed(file) or is_geo(file):
        return False
    from nosomap.sources.extract_columns import is_extract
    from nosomap.sources.user_tables import read_header

    header = read_header(file)
    if _EVENT_COLUMNS.issubset(header):
        raise NosomapError(f"{file} is one shard of MEDS. Give the dataset's folder.")
    return is_extract(header)
