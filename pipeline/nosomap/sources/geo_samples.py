"""The samples of a GEO file, with their characteristics parsed by key."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from nosomap.sources.soft import Entity
from nosomap.sources.text_files import damaged
from nosomap.sources.text_tables import column_names, snake_case, split_rows

Attributes = Sequence[tuple[str, str]]

_KEPT = re.compile(r"sample_(characteristics|title|source_name|organism|description)(?:_ch(\d+))?")
_KEYED = re.compile(r"(.*?[^\W\d].*?):(?:\s+|$)(.*)|([^\W\d][^:]*):(?!//)(.*)")


def series_matrix_attributes(label: str, series: Entity) -> dict[int, Attributes]:
    """Each sample's attributes, by its position. A series matrix has a line per attribute."""
    lines = [
        (key, next(split_rows(label, [cells], "\t"), []))
        for key, cells in series.attributes
        if key.startswith("sample_")
    ]
    ids = next((cells for key, cells in lines if key == "sample_geo_accession"), [])
    while ids and not ids[-1]:
        ids.pop()
    if not ids:
        raise damaged(label, "it has no !Sample_geo_accession line")
    for key, cells in lines:
        if _KEPT.fullmatch(key) and (len(cells) < len(ids) or any(cells[len(ids) :])):
            cause = f"a line !{key} has {len(cells)} cells for {len(ids)} samples"
            raise damaged(label, cause)
    return {
        at: [(key, cells[at]) for key, cells in lines if at < len(cells)] for at in range(len(ids))
    }


def described_samples(samples: Iterable[tuple[str, Attributes]]) -> pl.DataFrame:
    """The characteristics, and then GEO's own title, source, organism and description."""
    ids, rows = [], []
    for name, attributes in samples:
        row = defaultdict(list)
        for attribute, value in attributes:
            if (kept := _KEPT.fullmatch(attribute)) and (value := value.strip()):
                channel = "" if kept[2] in (None, "1") else f"_ch{kept[2]}"
                is_own = kept[1] != "characteristics"
                for key, text in [(kept[1], value)] if is_own else _characteristics(value):
                    row[is_own, key + channel].append(text)
        ids.append(name)
        rows.append(row)
    return _frame(ids, rows)


def gds_samples(ids: Sequence[str], dataset: Entity, subsets: Iterable[Entity]) -> pl.DataFrame:
    """Each type of subset is a characteristic."""
    rows: dict[str, dict[tuple[bool, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for subset in subsets:
        key = snake_case(subset.value("subset_type") or "subset")
        for name in ",".join(subset.values("subset_sample_id")).split(","):
            rows[name.strip()][False, key].append(subset.value("subset_description") or "")
    for name in ids:
        described = dataset.descriptions.get(name, "").removeprefix(f"Value for {name}: ")
        title, _, source = described.partition("; src: ")
        rows[name] |= {(True, "title"): [title], (True, "source_name"): [source]}
    return _frame(ids, [rows[name] for name in ids])


def _characteristics(cell: str) -> Iterator[tuple[str, str]]:
    """Older series put several `key: value` pairs in a cell, or give no key at all."""
    parts = [part.strip() for part in cell.split(";") if part.strip()]
    for part in parts if len(parts) > 1 and all(": " in part for part in parts) else [cell]:
        if keyed := _KEYED.fullmatch(part):
            key, value = keyed.group(1, 2) if keyed[1] else keyed.group(3, 4)
            yield snake_case(key), value.strip()
        else:
            yield "characteristics", part


def _frame(
    ids: Sequence[str], rows: Sequence[Mapping[tuple[bool, str], list[str]]]
) -> pl.DataFrame:
    keys = sorted(dict.fromkeys(key for row in rows for key in row), key=lambda key: key[0])
    names = column_names((name for _, name in keys), taken=["sample_id"])
    columns = {
        name: ["; ".join(filter(None, dict.fromkeys(row.get(key, ())))) for row in rows]
        for name, key in zip(names, keys, strict=True)
    }
    return pl.DataFrame({"sample_id": ids, **columns}).cast(pl.String)
