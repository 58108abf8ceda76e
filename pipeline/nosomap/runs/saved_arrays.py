"""Checkpoints inside a stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nosomap.storage.files import replacing


@dataclass(frozen=True)
class SavedArrays:
    """Arrays by name, each whole or absent."""

    folder: Path

    def __contains__(self, key: str) -> bool:
        return (self.folder / f"{key}.npy").exists()

    def __getitem__(self, key: str) -> NDArray[Any]:
        return np.asarray(np.load(self.folder / f"{key}.npy"))

    def __setitem__(self, key: str, array: NDArray[Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / f"{key}.npy") as scratch, scratch.open("wb") as file:
            np.save(file, array, allow_pickle=False)
