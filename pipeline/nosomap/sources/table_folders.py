"""Finds the table files in a folder or a zip, and reads each through once."""

import hashlib
import os
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError, suggest
from nosomap.sources.table_files import TableFile
from nosomap.sources.text_files import damaged, is_gzip, opened_bytes
from nosomap.storage.draft import Draft

FORMATS = ("csv", "csv.gz", "parquet")
_MAX_DEPTH = 6  # wget mirrors PhysioNet five folders deep
_UNPACKED = 500 << 20  # Larger gzips are read in place, to spare the disk.
_FILE_NAME = re.compile(r"([a-z]\w*)\.(csv|csv\.gz|parquet)")


class TableFolder:
    """The files under a folder, or in a zip, by lower-case table name."""

    def __init__(self, path: Path, file_format: str | None = None) -> None:
        if file_format is not None and file_format not in FORMATS:
            raise NosomapError(f"'{file_format}' is no format. {suggest(file_format, FORMATS)}")
        self.path = path
        self._found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self.members = sorted(self._members())
        for member in self.members:
            if match := _FILE_NAME.fullmatch(PurePosixPath(member).name.lower()):
                self._found[match[1]].append((member, match[2]))
        for table, files in self._found.items():
            self._found[table] = [file for file in files if file[1] == file_format] or files

    def tables(self) -> list[str]:
        return sorted(self._found)

    def claimed(
        self, draft: Draft, model: str, needed: Sequence[str], others: Iterable[str]
    ) -> dict[str, TableFile]:
        """Open the tables side by side, and claim them as the draft's inputs."""
        if missing := [table for table in needed if table not in self._found]:
            raise NosomapError(
                f"{self.path} has no {' and no '.join(missing)} table (.csv, .csv.gz or .parquet). "
                f"Give the {model} folder or zip that holds all of: {', '.join(needed)}."
            )
        tables = dict.fromkeys((*needed, *others))
        files = dict(side_by_side(lambda table: (table, self.open(table, draft.scratch)), tables))
        draft.claim({table: file.checksum for table, file in files.items()})
        return files

    def open(self, table: str, scratch: Path) -> TableFile:
        """The table's one file, read through once. It may be unpacked into `scratch`."""
        files = [
            self.prepared(member, file_format, scratch / f"{table}-{number}")
            for number, (member, file_format) in enumerate(self._found[table])
        ]
        if len({file.checksum for file in files}) > 1:
            raise NosomapError(
                f"{self.path} has several files for table {table}: "
                f"{', '.join(file.label for file in files)}. Give the folder of one release, "
                "or choose among formats with --format."
            )
        return files[0]

    def prepared(self, member: str, file_format: str, scratch: Path) -> TableFile:
        """Reading it through also verifies a gzip's CRC, which DuckDB does not."""
        path = self._readable(member, scratch)
        if file_format != "parquet":
            file_format = "csv.gz" if is_gzip(path) else "csv"
        # DuckDB parses a plain file on every core, and a gzip on one.
        unpacks = file_format == "csv.gz" and path.stat().st_size < _UNPACKED
        plain = scratch.with_suffix(".csv")
        content, padded = hashlib.sha256(), file_format == "parquet"
        with (
            opened_bytes(path, member, whole=True) as source,
            open(plain if unpacks else os.devnull, "wb") as copy,
        ):
            while chunk := source.read(1 << 20):
                content.update(chunk)
                copy.write(chunk)
                padded = padded or b" " in chunk or not chunk.isascii()
        if unpacks:
            path, file_format = plain, "csv"
        return TableFile(member, path, file_format, content.hexdigest(), padded)

    def _members(self) -> Iterator[str]:
        if self.path.is_dir():
            for folder, children, files in os.walk(self.path, followlinks=True):
                inside = Path(folder).relative_to(self.path)
                deeper = len(inside.parts) < _MAX_DEPTH
                children[:] = [child for child in children if deeper and child[0] != "."]
                yield from ((inside / file).as_posix() for file in files)
        else:
            with self._archive() as archive:
                yield from archive.namelist()

    def _readable(self, member: str, unpacked: Path) -> Path:
        if self.path.is_dir():
            return self.path / member
        with self._archive() as archive, archive.open(member) as source, unpacked.open("wb") as to:
            shutil.copyfileobj(source, to, 1 << 20)
        return unpacked

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except (zipfile.BadZipFile, EOFError, zlib.error) as error:
            raise damaged(self.path, error) from error
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise NosomapError(f"{self.path} cannot be opened ({error}). Unzip it.") from error
