"""Reads a file of the general equivalence mappings (GEM) between ICD-9-CM and ICD-10-CM."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources.text_tables import snake_case
from nosomap.sources.user_tables import read_table

MAX_BYTES = 100_000_000  # The published files have under 3 MB.
_NO_MATCH = "NODX"
_CODES = {9: re.compile(r"(\d{3}|V\d\d|E\d{3})\d{0,2}"), 10: re.compile(r"[A-Z]\d[0-9A-Z]{1,5}")}
# approximate, no map, combination, scenario, choice list. A spreadsheet drops leading zeros.
_FLAGS = re.compile(r"\d{1,5}")
_LAYOUT = "Give the diagnosis GEM from CMS as text, or NBER's copy with icd10cm, icd9cm and flags."


@dataclass(frozen=True)
class EquivalenceMap:
    """From the ICD version `source` to `target`.

    `choices` has each code's alternatives by (scenario, choice list). A code means one alternative
    from each choice list of any one scenario.
    """

    source: int
    target: int
    choices: Mapping[str, Mapping[tuple[int, int], list[str]]]

    def targets(self, code: str) -> list[str]:
        """Every code that it may mean."""
        return list(chain.from_iterable(self.choices.get(code, {}).values()))

    def translated(self, code: str, rank: Mapping[str, int]) -> list[str]:
        """Its first scenario, with the alternative of lowest `rank` from each choice list."""
        lists = sorted(self.choices.get(code, {}).items())
        return [
            min(alternatives, key=lambda target: (target not in rank, rank.get(target), target))
            for (scenario, _), alternatives in lists
            if scenario == lists[0][0][0]
        ]


def read_equivalence_map(path: Path) -> EquivalenceMap:
    if not path.is_file():
        raise NosomapError(f"There is no GEM file {path}. {_LAYOUT}")
    with tempfile.TemporaryDirectory() as scratch:
        table = read_table(path, Path(scratch), MAX_BYTES)
        header, rows = [snake_case(name) for name in table.header], list(table.rows())
    if len(header) == 3 and _FLAGS.fullmatch(header[2]):  # CMS writes no header.
        rows.insert(0, list(table.header))
        column = {9: 0, 10: 1} if any(row[0][:1].isdigit() for row in rows) else {10: 0, 9: 1}
        flags = 2
    else:
        column = {v: _column(path, header, rf"(icd|i)_?{v}_?(cm)?_?(code)?") for v in _CODES}
        flags = _column(path, header, "flags?")
    codes = {v: [row[at].upper().replace(".", "") for row in rows] for v, at in column.items()}
    # Only the target can be NoDx. Failing that, the source comes first.
    source, target = sorted(column, key=lambda v: (_NO_MATCH in codes[v], column[v]))
    for version, cells in codes.items():
        _check(path, f"ICD-{version} code", _CODES[version], set(cells) - {_NO_MATCH})
    _check(path, "flags", _FLAGS, {row[flags] for row in rows})

    choices: dict[str, dict[tuple[int, int], list[str]]] = {}
    for code, other, row in zip(codes[source], codes[target], rows, strict=True):
        if other != _NO_MATCH:
            place = divmod(int(row[flags]) % 100, 10)
            choices.setdefault(code, {}).setdefault(place, []).append(other)
    if not choices:
        raise NosomapError(f"{path} maps no code. {_LAYOUT}")
    return EquivalenceMap(source, target, choices)


def _column(path: Path, header: list[str], pattern: str) -> int:
    found = [at for at, name in enumerate(header) if re.fullmatch(pattern, name)]
    if len(found) != 1:
        raise NosomapError(f"{path} does not have the columns of a GEM file. {_LAYOUT}")
    return found[0]


def _check(path: Path, what: str, shape: re.Pattern[str], cells: Iterable[str]) -> None:
    if wrong := sorted(cell for cell in cells if not shape.fullmatch(cell)):
        cause = "A spreadsheet may have dropped leading zeros. " * wrong[0].isdigit()
        raise NosomapError(f"{path} has {wrong[0][:20]!r} as its {what}. {cause}{_LAYOUT}")
