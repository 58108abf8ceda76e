"""Opens a user's file, gzipped or not."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO

from isal import igzip, igzip_threaded, isal_zlib

from nosomap.compute.threads import own_threads
from nosomap.errors import NosomapError

MAX_BYTES = 500 * 10**9
MAX_LINE = 200 * 10**6


def check_file(path: Path, limit: int = MAX_BYTES) -> None:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise NosomapError(f"{path} {cause}. Check the path.")
    refuse_past(path, path.stat().st_size, limit)


def first_bytes(path: Path) -> bytes:
    """Enough to tell a binary format by its signature."""
    check_file(path)
    with path.open("rb") as file:
        return file.read(8)


def is_gzip(path: Path) -> bool:
    return first_bytes(path).startswith(b"\x1f\x8b")


def damaged(label: str | Path, cause: object) -> NosomapError:
    return NosomapError(f"{label} is damaged or cut off ({cause}). Download or copy it again.")


def refuse_past(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise NosomapError(
            f"{path} holds more than the limit of {limit / 1e6:,.0f} MB for such a file. "
            "Check that it is the right file, or split it."
        )


def checksum(path: Path) -> str:
    check_file(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def opened_bytes(path: Path, label: str | Path, *, whole: bool = False) -> Iterator[BinaryIO]:
    """The content, unpacked if it is a gzip. Reading a gzip to its end verifies it.

    If the `whole` file will be read, another thread unpacks it meanwhile.
    """
    gunzip = partial(igzip_threaded.open, threads=int(whole and own_threads() > 1))
    try:
        with (gunzip if is_gzip(path) else open)(path, "rb") as file:
            yield file
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise damaged(label, error) from error


@contextmanager
def opened_text(path: Path, errors: str = "strict", *, whole: bool = False) -> Iterator[TextIO]:
    """The content as UTF-8, with any line ending."""
    try:
        with (
            opened_bytes(path, path, whole=whole) as file,
            io.TextIOWrapper(file, "utf-8-sig", errors) as text,
        ):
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
