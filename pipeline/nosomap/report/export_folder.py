"""Puts an export into a folder that may hold the user's own files."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.storage.files import write_bytes, write_text
from nosomap.storage.store import Schema

RECORD = ".nosomap-export.json"
_EXPORTED = re.compile(r"(figures/|tables/)?\w+\.\w+")


def write_export(folder: Path, run: Schema, files: Mapping[str, bytes]) -> list[Path]:
    """Only unedited files of this run's last export are replaced, or else nothing is written.

    Those that show results which the run no longer has are deleted.
    """
    for parent in {folder, *((folder / name).parent for name in files)}:
        if parent.exists() and not parent.is_dir():
            raise NosomapError(f"{parent} is a file. Move it, or export to another folder.")
    fingerprint, ours = _last_export(folder, run)
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    for name in files:
        if name not in ours and _checksum(folder / name) not in (None, sums[name]):
            raise NosomapError(
                f"The export would overwrite {folder / name}, which is yours or has been edited. "
                "Move it, or export to another folder."
            )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(folder / name, content)
    if fingerprint != run.fingerprint:
        for name in ours.keys() - files.keys():
            (folder / name).unlink()
        ours = {}
    record = {"run": run.name, "fingerprint": run.fingerprint, "files": ours | sums}
    write_text(folder / RECORD, json.dumps(record, indent=1))
    return [folder / name for name in files]


def _last_export(folder: Path, run: Schema) -> tuple[str, dict[str, str]]:
    """The fingerprint of what was exported here, and those of its files that are as written."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        name, fingerprint, files = record["run"], record["fingerprint"], dict(record["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return "", {}
    if name != run.name:
        raise NosomapError(f"{folder} holds the export of {name!r}. Export to another folder.")
    return fingerprint, {
        file: checksum
        for file, checksum in files.items()
        if _EXPORTED.fullmatch(file) and checksum and _checksum(folder / file) == checksum
    }


def _checksum(path: Path) -> str | None:
    """None if nothing is there. A link or a folder matches no file."""
    if path.is_symlink() or path.is_dir():
        return ""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None
