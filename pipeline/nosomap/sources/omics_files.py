"""Tells omics input from MIMIC's, without importing the readers of either."""

from pathlib import Path

from nosomap.errors import NosomapError

_IN_A_FOLDER = ("*_series_matrix.txt*", "*_family.soft*", "GDS*.soft*", "*.bed")


def omics_file(path: Path) -> Path | None:
    """The omics file at `path`, or the only one in that folder. None for other folders and zips."""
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
