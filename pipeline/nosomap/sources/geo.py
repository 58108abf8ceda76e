"""Reads GEO's series matrix, family SOFT, GDS and platform files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Floats
from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError
from nosomap.sources.annotation import read_annotation
from nosomap.sources.assay import Annotation, Assay, check_shape
from nosomap.sources.cell_values import (
    Spelling,
    chunks_by_feature,
    spelling_of,
)
from nosomap.sources.geo_samples import described_samples, gds_samples, series_matrix_attributes
from nosomap.sources.samples import SampleSheet, check_ids
from nosomap.sources.soft import SERIES_MATRIX, SIMULATOR, Entity, read_entities
from nosomap.sources.text_files import damaged
from nosomap.sources.text_tables import TextTable, column_names, some
from nosomap.sources.transposing import chunks_by_sample


@dataclass(frozen=True)
class GeoFile:
    path: Path
    entities: Sequence[Entity]
    scratch: Path

    @classmethod
    def read(cls, path: Path, scratch: Path) -> "GeoFile":
        return cls(path, read_entities(path, scratch), scratch)

    def assays(self) -> list[Assay]:
        """One for each platform that the file has samples on. A platform's own file has none."""
        if matrices := self._of(SERIES_MATRIX):
            assays = [self._series_matrix(matrices[0])]
        elif self._of("dataset"):
            assays = [self._dataset()]
        else:
            assays = list(self._family())
        for assay in assays:
            assay.simulated = self.simulated
        return assays

    def sheet(self) -> SampleSheet:
        frames = [assay.samples for assay in self.assays()]
        if not frames:
            raise NosomapError(f"{self.path} has no samples. Give a platform as --platform.")
        table = pl.concat(frames, how="diagonal").fill_null("")
        return SampleSheet(str(self.path), table, simulated=self.simulated)

    def annotation(self, accession: str | None = None) -> Annotation | None:
        """The table of that platform, or else of the file's first."""
        found = {
            entity.value("annotation_platform") or entity.name: entity.table
            for entity in self._of("platform", "annotation")
            if entity.table
        }
        name = accession if accession in found else next(iter(found), None)
        return None if name is None else read_annotation(found[name], name or None)

    @property
    def simulated(self) -> bool:
        return any(
            SIMULATOR in self._values(key)
            for key in ("series_contributor", "annotation_contributor")
        )

    def _of(self, *kinds: str) -> list[Entity]:
        return [entity for entity in self.entities if entity.kind in kinds]

    def _values(self, key: str) -> list[str]:
        others = (entity for entity in self.entities if entity.kind != "sample")
        return [value for entity in others for value in entity.values(key)]

    def _series_matrix(self, series: Entity) -> Assay:
        if (table := series.table) is None:
            raise damaged(self.path, "it ends before its table")
        attributes = list(series_matrix_attributes(str(self.path), series).values())
        first = dict(attributes[0])
        listed = [dict(each)["sample_geo_accession"] for each in attributes]
        check_ids(str(self.path), listed)
        columns = {at: name for at, name in enumerate(table.header) if at and name}
        if sorted(columns.values()) != sorted(listed):
            raise damaged(
                self.path, "its table and its !Sample_geo_accession line name other samples"
            )
        by_id = dict(zip(listed, attributes, strict=True))
        samples = described_samples((name, by_id[name]) for name in columns.values())
        assay = Assay("GEO series matrix", samples, platform=first.get("sample_platform_id"))
        assay.stated_features = _count(first.get("sample_data_row_count"))
        if (
            len(others := set(series.values("series_platform_id")) - {assay.platform})
            and assay.platform
        ):
            assay.notes.append(
                f"The series also has samples on {some(sorted(others))}, in files of their own."
            )
        return self._with_table(assay, table, columns)

    def _dataset(self) -> Assay:
        dataset = self._of("dataset")[-1]
        if (table := dataset.table) is None:
            raise damaged(self.path, "it ends before its table")
        columns = {at: name for at, name in enumerate(table.header) if re.match(r"GSM\d", name)}
        if not columns or 0 in columns:
            raise damaged(self.path, "its table needs ID_REF and then a column per GSM")
        samples = gds_samples(list(columns.values()), dataset, self._of("subset"))
        assay = Assay(
            "GEO dataset", samples, platform=next(iter(self._values("dataset_platform")), None)
        )
        stated = self._values("dataset_feature_count") + self._values("dataset_maximum_probes")
        assay.stated_features = _count(next(iter(stated), None))
        return self._with_table(assay, table, columns)

    def _with_table(self, assay: Assay, table: TextTable, samples: dict[int, str]) -> Assay:
        check_shape(table.label, samples=len(samples))
        if not table.head:
            assay.notes.append(self._no_values())
            return assay
        others = {at: name for at, name in enumerate(table.header) if at and at not in samples}
        names = dict(zip(others, column_names(others.values(), ["feature_id"]), strict=True))
        spelling = spelling_of(table, list(samples))
        assay.calls = spelling.calls
        assay.chunks = chunks_by_feature(table, spelling, 0, samples, names)
        return assay

    def _family(self) -> Iterator[Assay]:
        by_platform = defaultdict(list)
        for sample in self._of("sample"):
            by_platform[sample.value("sample_platform_id")].append(sample)
        self._check_whole(by_platform)
        tabled = {entity.name for entity in self._of("platform") if entity.table}
        for platform, samples in by_platform.items():
            described = described_samples((each.name, each.attributes) for each in samples)
            assay = Assay("GEO family SOFT", described, platform=platform)
            own = [(each.name, each.table) for each in samples]
            tables = {name: table for name, table in own if table and table.path.stat().st_size > 1}
            if not tables:
                assay.notes.append(self._no_values())
                yield assay
                continue
            if bare := [name for name, _ in own if name not in tables]:
                assay.notes.append(f"These samples have no table, and so no values: {some(bare)}.")
            first = next(iter(tables.values()))
            spelling = spelling_of(first, [_value_column(first)])
            assay.calls = spelling.calls
            columns = side_by_side(partial(_sample_values, spelling), samples)
            assay.chunks = chunks_by_sample(columns, self.scratch)
            assay.stated_features = _count(samples[0].value("sample_data_row_count"))
            assay.annotation = self.annotation(platform) if platform in tabled else None
            yield assay

    def _check_whole(self, by_platform: Mapping[str | None, list[Entity]]) -> None:
        present = {sample.name for sample in self._of("sample")}
        if absent := [name for name in self._values("series_sample_id") if name not in present]:
            raise damaged(self.path, f"its series lists samples that it lacks: {some(absent)}")
        if len(by_platform) > 1 and None in by_platform:
            raise damaged(self.path, f"{by_platform[None][0].name} names no platform")
        for sample in self._of("sample"):
            if not sample.table and _count(sample.value("sample_data_row_count")):
                raise damaged(self.path, f"{sample.name} lacks its table")

    def _no_values(self) -> str:
        series = next(iter(self._values("series_geo_accession")), "")
        files = self._values("series_supplementary_file")[:3]
        return (
            "This series has no table, so only its samples were loaded. GEO keeps its values in "
            + (", ".join(files) or "its samples' supplementary files")
            + ", and NCBI's counts for human RNA-seq at "
            f"https://www.ncbi.nlm.nih.gov/geo/download/?acc={series}. Load those with: "
            f"nosomap load MATRIX --name NAME --samples {self.path}"
        )


def _count(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,12}", text) else None


def _value_column(table: TextTable) -> int:
    names = [name.upper() for name in table.header]
    if "VALUE" not in names:
        raise NosomapError(
            f"{table.label} has no VALUE column, only {some(table.header)}. "
            "Load the series matrix or a supplementary matrix instead."
        )
    return names.index("VALUE")


def _sample_values(spelling: Spelling, sample: Entity) -> tuple[pl.Series, Floats]:
    ids, values = [pl.Series("feature_id", [], pl.String)], [np.empty(0)]
    if table := sample.table:
        column = {_value_column(table): sample.name}
        for features, chunk in chunks_by_feature(table, spelling, 0, column, {}):
            ids.append(features["feature_id"])
            values.append(chunk[:, 0])
    return pl.concat(ids), np.concatenate(values)
