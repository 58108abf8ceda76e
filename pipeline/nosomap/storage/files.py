"""Reads and writes that are whole or absent, in a folder or in object storage."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nosomap.errors import Interrupted, NosomapError
from nosomap.storage import objects

# polars gives only the last when it cannot write a Parquet file's metadata.
_FULL_DISK = *map(os.strerror, (errno.ENOSPC, errno.EDQUOT)), "thrift: transport error"


def unique_name(prefix: str) -> str:
    return f"{prefix}-{os.urandom(6).hex()}"


def listing(folder: Path) -> list[str]:
    """The names in a folder, which need not exist."""
    try:
        return sorted(objects.names(folder) if objects.holds(folder) else os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def make_folder(folder: Path) -> None:
    if not objects.holds(folder):
        folder.mkdir(parents=True, exist_ok=True)


def delete(path: Path) -> None:
    if objects.holds(path):
        objects.delete(path)
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def delete_if_empty(folder: Path) -> None:
    if not objects.holds(folder):
        with suppress(OSError):
            folder.rmdir()


def require_place(path: Path) -> None:
    """Whether a local file could be written, before any work goes into it."""
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "There is no such folder", str(path.parent))
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Name a file, and not a folder", str(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of the local `path` if the block succeeds."""
    require_place(path)
    scratch = path.with_name(unique_name(".partial"))
    try:
        yield scratch
        scratch.replace(path)
    finally:
        delete(scratch)


def read_bytes(path: Path) -> bytes:
    return objects.get(path) if objects.holds(path) else path.read_bytes()


def write_bytes(path: Path, content: bytes) -> None:
    if objects.holds(path):
        objects.put(path, content, mode="overwrite")
    else:
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def create(path: Path, text: str) -> bool:
    """Write a file unless it exists. Of several writers at once, one alone gets True."""
    try:
        if objects.holds(path):
            objects.put(path, text.encode(), mode="create")
        else:
            scratch = path.with_name(unique_name(".partial"))
            try:
                scratch.write_bytes(text.encode())
                os.link(scratch, path)
            finally:
                scratch.unlink(missing_ok=True)
    except FileExistsError:
        # A request that is sent again can find what it wrote the first time.
        with suppress(FileNotFoundError):
            return read_bytes(path) == text.encode()
        return False
    return True


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a new local folder. Its files are in `folder` if the block succeeds, and else gone."""
    try:
        if objects.holds(folder):
            with tempfile.TemporaryDirectory(prefix="nosomap-") as scratch:
                yield Path(scratch)
                objects.upload(Path(scratch), folder)
        else:
            folder.mkdir()
            yield folder
    except BaseException:
        with suppress(Exception):
            delete(folder)
        raise


@contextmanager
def storage_faults() -> Iterator[None]:
    """Name a full disk, or object storage that does not answer, whichever library met it."""
    try:
        yield
    except Interrupted:
        raise
    except Exception as error:
        again = "and run the same command again. What had finished is kept."
        if any(sign in str(error) for sign in _FULL_DISK):
            raise Interrupted(
                f"The disk is full. Make room in the workspace and the temporary folder, {again}"
            ) from error
        if objects.raised(error) and not isinstance(error, NosomapError):
            cause = str(error).splitlines()[0][:200].rstrip(".")
            raise Interrupted(f"Object storage failed ({cause}). Check it, {again}") from error
        raise


def digest(value: Any) -> str:
    """A short, stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
