"""Tells what kind of data a path holds, and loads it."""

from dataclasses import dataclass
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources.omics_files import omics_file
from nosomap.storage.store import Schema, Store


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
    if file := omics_file(source.path):
        from nosomap.sources.omics import OmicsFiles, load_omics

        if source.tables:
            raise NosomapError(f"--table is for MIMIC, and {file} is not. Leave it out.")
        files = OmicsFiles(file, source.samples, source.platform, source.format)
        return load_omics(store, files, name, replace=replace)

    from nosomap.sources.mimic import load_mimic

    if source.samples or source.platform:
        raise NosomapError(
            f"--samples and --platform go with a matrix file, and {source.path} is a folder or a "
            "zip. Give the matrix file itself."
        )
    return load_mimic(
        store, source.path, name, tables=source.tables, file_format=source.format, replace=replace
    )
