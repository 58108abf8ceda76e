"""Writes simulated studies in GEO's formats: a series matrix, and its platform beside it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from nosomap.sources.assay import MAX_FEATURES, MAX_SAMPLES
from nosomap.sources.simulation import claim_folder, new_gzip
from nosomap.sources.soft import SIMULATOR

_LIMITS = {"patients": (12, MAX_SAMPLES // 2), "features": (100, MAX_FEATURES)}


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
        claim_folder(
            self.folder,
            [self.folder / other for other in others],
            {"patients": patients, "features": features, "seed": seed, "signal": signal},
            _LIMITS,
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
    with new_gzip(path, level=1) as file:
        file.writelines(parts)
