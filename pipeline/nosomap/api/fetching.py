"""Brings the files of a load within reach of the process that reads them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nosomap.sources.loading import Source
from nosomap.storage import objects


def _paths(source: Source) -> dict[str, Path]:
    return {name: value for name, value in vars(source).items() if hasattr(value, "parts")}


def absolute(source: Source) -> Source:
    """For a process in another working directory. A platform may be an accession, and no file."""
    paths: dict[str, Any] = {
        name: path.absolute()
        for name, path in _paths(source).items()
        if not objects.holds(path) and path.exists()
    }
    return replace(source, **paths)


@contextmanager
def fetched(source: Source) -> Iterator[Source]:
    """The same source, with local copies of whatever lies in object storage."""
    with tempfile.TemporaryDirectory(prefix="nosomap-") as scratch:
        copies: dict[str, Any] = {}
        for name, path in _paths(source).items():
            if objects.holds(path):
                copies[name] = objects.download(path, Path(scratch, name))
                for ending in (".bim", ".fam") if path.suffix == ".bed" else ():
                    objects.download(path.with_suffix(ending), Path(scratch, name))
        yield replace(source, **copies)
