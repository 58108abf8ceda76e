"""Writes simulated studies in GEO's formats: a series matrix, and its platform beside it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl
from isal import igzip

from nosomap.errors import NosomapError
from nosomap.sources.assay import MAX_FEATURES, MAX_SAMPLES
from nosomap.sources.simulate_mimic import MAX_SIGNAL, NOTICE
from nosomap.sources.soft import SIMULATOR
from nosomap.storage.files import replacing

MIN_PATIENTS = 12
MIN_FEATURES = 100


@dataclass(frozen=True)
class SimulatedSeries:
    """`platform` is an accession far past GEO's own."""

    folder: Path
    name: str
    platform: str

    @property
    def matrix(self) -> Path:
        return self.folder / f"{self.name}_series_matrix.txt.gz"

    def begin(
        self, patients: int, features: int, seed: int, signal: float, others: Iterable[str]
    ) -> None:
        """Check the settings, and claim the folder. `others` are further files to be written."""
        for name, value, low, high in (
            ("patients", patients, MIN_PATIENTS, MAX_SAMPLES // 2),
            ("features", features, MIN_FEATURES, MAX_FEATURES),
            ("signal", signal, 0, MAX_SIGNAL),
            ("seed", seed, 0, 2**63),
        ):
            if not low <= value <= high:
                raise NosomapError(f"{name} is {value:,}. Give {low:,} to {high:,}.")
        for other in others:
            if (self.folder / other).exists() and not (self.folder / NOTICE).exists():
                raise NosomapError(
                    f"{self.folder} holds a {other} that is not simulated. Give another folder."
                )
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / NOTICE).write_text(
            f"Simulated by nosomap: {patients} patients, {features} features, seed {seed}, "
            f"signal {signal:g}.\nNo sample describes a real person.\n"
        )

    def write_matrix(self, samples: pl.DataFrame, features: int, rows: Iterable[bytes]) -> Path:
        """`samples` has sample_id, title and the characteristics. `rows` are lines of the table."""
        ids = samples["sample_id"].to_list()
        lines = [
            ("!Series_title", [self.name.replace("_", " ")]),
            ("!Series_contributor", [SIMULATOR]),
            ("!Series_platform_id", [self.platform]),
            ("!Sample_title", samples["title"].to_list()),
            ("!Sample_geo_accession", ids),
            *(
                ("!Sample_characteristics_ch1", [f"{column.name}: {cell}" for cell in column])
                for column in samples.drop("sample_id", "title")
            ),
            ("!Sample_platform_id", [self.platform] * len(ids)),
            ("!Sample_data_row_count", [features] * len(ids)),
            ("!series_matrix_table_begin", []),
            ('"ID_REF"', ids),
        ]
        head = "".join(key + "".join(f'\t"{c}"' for c in cells) + "\n" for key, cells in lines)
        _write_gzip(self.matrix, chain([head.encode()], rows, [b"!series_matrix_table_end\n"]))
        return self.matrix

    def write_platform(self, table: pl.DataFrame) -> None:
        text = (
            f"^Annotation\n!Annotation_platform = {self.platform}\n"
            f"!Annotation_contributor = {SIMULATOR}\n!platform_table_begin\n"
            + table.write_csv(separator="\t")
            + "!platform_table_end\n"
        )
        _write_gzip(self.folder / f"{self.platform}.annot.gz", [text.encode()])


def numbered(prefix: str, count: int, digits: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String).str.zfill(digits)


def _write_gzip(path: Path, parts: Iterable[bytes]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        igzip.IGzipFile("", "wb", 1, raw, mtime=0) as packed,
    ):
        for part in parts:
            packed.write(part)
