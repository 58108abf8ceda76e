"""Opens a user's file as text, gzipped or not."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from isal import igzip, igzip_threaded, isal_zlib

from nosomap.errors import NosomapError
from nosomap.sources.side_by_side import load_threads

MAX_BYTES = 500 * 10**9
MAX_LINE = 200 * 10**6
DAMAGED = "is damaged or cut off ({}). Download or copy it again."


def first_bytes(path: Path) -> bytes:
    """Enough to tell a binary format by its signature."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise NosomapError(f"{path} {cause}. Check the path.")
    refuse_past(path, path.stat().st_size, MAX_BYTES)
    with path.open("rb") as file:
        return file.read(8)


def refuse_past(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise NosomapError(
            f"{path} holds more than the limit of {limit / 1e6:,.0f} MB for such a file. "
            "Check that it is the right file, or split it."
        )


def checksum(path: Path) -> str:
    first_bytes(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def damage_reported(label: str | Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise NosomapError(f"{label} {DAMAGED.format(error)}") from error


@contextmanager
def opened_text(path: Path, errors: str = "strict", *, whole: bool = False) -> Iterator[TextIO]:
    """UTF-8 with any line ending. Reading a gzip to its end verifies it.

    If the `whole` file will be read, another thread unpacks it meanwhile.
    """
    gunzip = partial(igzip_threaded.open, threads=int(whole and load_threads() > 1))
    opener = gunzip if first_bytes(path).startswith(b"\x1f\x8b") else open
    try:
        with damage_reported(path), opener(path, "rt", encoding="utf-8-sig", errors=errors) as text:
            yield text
    except UnicodeDecodeError as error:
        raise NosomapError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error


def next_line(path: Path, text: TextIO) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise NosomapError(
            f"{path} has a line of over {MAX_LINE:,} characters. Save it with features in rows."
        )
    return line


def whole_lines(
    path: Path, text: TextIO, limit: int = MAX_BYTES, chunk: int = 1 << 18
) -> Iterator[str]:
    """The rest of `text`, in large pieces that each end a line."""
    size = 0
    while piece := text.read(chunk) + next_line(path, text):
        size += len(piece)
        refuse_past(path, size, limit)
        yield piece if piece.endswith("\n") else piece + "\n"
