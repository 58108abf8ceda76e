"""What the simulators share: the limits of their settings, and their mark on a folder."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from isal import igzip

from nosomap.errors import NosomapError
from nosomap.storage.files import replacing

_NOTICE = "SIMULATED.txt"
_LIMITS = {"seed": (0, 2**63), "signal": (0, 5)}


def claim_folder(
    folder: Path,
    outputs: Iterable[Path],
    settings: Mapping[str, float],
    limits: Mapping[str, tuple[int, int]],
) -> None:
    """Check the settings, and mark the folder. Only simulated `outputs` may be overwritten."""
    for name, (low, high) in {**limits, **_LIMITS}.items():
        if not low <= settings[name] <= high:
            raise NosomapError(f"{name} is {settings[name]:,}. Give {low:,} to {high:,}.")
    for output in outputs:
        if output.exists() and not (folder / _NOTICE).exists():
            raise NosomapError(f"{output} exists, and is not simulated. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    listed = ", ".join(f"{name} {value}" for name, value in settings.items())
    (folder / _NOTICE).write_text(
        f"Simulated by nosomap: {listed}.\nNothing here describes a real person.\n"
    )


@contextmanager
def new_gzip(path: Path, level: int) -> Iterator[igzip.IGzipFile]:
    """A file that is whole or absent, and holds no name or time, so a seed settles its bytes."""
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        igzip.IGzipFile("", "wb", level, raw, mtime=0) as file,
    ):
        yield file
