"""Tells the omics formats apart, without importing their readers."""

import re
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources.text_files import first_bytes, opened_text

_GEO_START = re.compile(
    r"\s*(\^(database|series|platform|sample|dataset|annotation)\b|!s\w+_)", re.I
)
_BED_SIGNATURE = b"\x6c\x1b"
_IN_A_FOLDER = ("*_series_matrix.txt*", "*_family.soft*", "GDS*.soft*", "*.bed")


def omics_file(path: Path) -> Path | None:
    """The file at `path`, or that folder's only omics file. None for other folders, and zips."""
    if not path.exists():
        raise NosomapError(f"{path} does not exist. Check the path.")
    if path.suffix == ".toml":
        raise NosomapError(
            f"{path} is a single file of settings, and holds no data. Use: nosomap run {path}"
        )
    if not path.is_dir():
        return None if path.suffix.lower() == ".zip" else path
    found = sorted(file for pattern in _IN_A_FOLDER for file in path.glob(pattern))
    if len(found) > 1:
        raise NosomapError(
            f"{path} holds {len(found)} omics files, such as {found[0].name} and "
            f"{found[1].name}. Give one of them."
        )
    return found[0] if found else None


def is_geo(path: Path) -> bool:
    with opened_text(path, errors="replace") as text:
        return bool(_GEO_START.match(text.read(1_000)))


def plink_bed(path: Path) -> Path | None:
    """The bed that `path` is, or that it is the bim or the fam of."""
    bed = path.with_suffix(".bed") if path.suffix in (".bim", ".fam") else path
    return bed if first_bytes(bed).startswith(_BED_SIGNATURE) else None
