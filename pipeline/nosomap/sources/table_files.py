"""Finds the table files in a folder or a zip, and opens each for DuckDB."""

import hashlib
import os
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import duckdb
from isal import igzip

from nosomap.errors import NosomapError, suggest
from nosomap.sources.text_files import DAMAGED, damage_reported
from nosomap.storage.session import literal, parquet, path_literal

FORMATS = ("csv", "csv.gz", "parquet")
MAX_DEPTH = 6  # wget mirrors PhysioNet five folders deep
_UNPACKED = 500 << 20  # Larger gzips are read in place, to spare the disk.
_FILE_NAME = re.compile(r"([a-z]\w*)\.(csv|csv\.gz|parquet)")


@dataclass(frozen=True)
class TableFile:
    """A table's file. `label` is what messages call it, and `path` is where it can be read."""

    label: str
    path: Path
    format: str
    checksum: str
    quoted: bool = True

    def scan(self) -> str:
        """A table function with no guessed type: a guess would turn code 0389 into 389."""
        if self.format == "parquet":
            return parquet([self.path])
        compression = "gzip" if self.format == "csv.gz" else "none"
        quote = literal('"' * self.quoted)
        return (
            f"read_csv({path_literal(self.path)}, header = true, all_varchar = true, "
            f"quote = {quote}, escape = {quote}, comment = '', compression = '{compression}', "
            "sample_size = 2048, hive_partitioning = false)"
        )

    def blamed(self) -> AbstractContextManager[None]:
        return blamed(self.label, self.path)


@contextmanager
def blamed(label: str, path: Path | None = None) -> Iterator[None]:
    """Turn DuckDB's complaints about a file's content into a plain message."""
    try:
        yield
    except (duckdb.DataError, duckdb.InvalidInputException, duckdb.IOException) as error:
        text = str(error).replace(str(path or label), label)
        if isinstance(error, duckdb.IOException) and label not in text:
            raise
        # What follows these marks is advice for DuckDB's users, or a patient's row.
        cause = re.split(r"\n\n|\nPossible|\nThe search space|\nLINE", text.partition(": ")[2])
        lines = [line for line in cause[0].splitlines() if not line.startswith("Original Line")]
        raise NosomapError(
            f"{label} cannot be read: {' '.join(lines)[:400].rstrip('. ')}. "
            "Correct the file, or export or download it again."
        ) from error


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
        gzipped = file_format == "csv.gz"
        # DuckDB parses a plain file on every core, and a gzip on one.
        plain = scratch.with_suffix(".csv") if gzipped and path.stat().st_size < _UNPACKED else None
        content = hashlib.sha256()
        with (
            damage_reported(member),
            (igzip.open if gzipped else open)(path, "rb") as source,
            open(plain or os.devnull, "wb") as copy,
        ):
            while chunk := source.read(1 << 20):
                content.update(chunk)
                copy.write(chunk)
        return TableFile(
            member, plain or path, "csv" if plain else file_format, content.hexdigest()
        )

    def _members(self) -> Iterator[str]:
        if self.path.is_dir():
            for folder, children, files in os.walk(self.path, followlinks=True):
                inside = Path(folder).relative_to(self.path)
                deeper = len(inside.parts) < MAX_DEPTH
                children[:] = [child for child in children if deeper and child[0] != "."]
                yield from ((inside / file).as_posix() for file in files)
        elif not self.path.exists():
            raise NosomapError(f"{self.path} does not exist. Check the path.")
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
            raise NosomapError(f"{self.path} {DAMAGED.format(error)}") from error
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise NosomapError(f"{self.path} cannot be opened ({error}). Unzip it.") from error
