"""Splits a GEO file into entities, each with its attribute lines and its table.

SOFT starts an entity with ^, an attribute with ! and a column's description with #. A series
matrix has the same lines, but no ^.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TextIO

from nosomap.sources.assay import check_shape
from nosomap.sources.text_files import damaged, opened_text, whole_lines
from nosomap.sources.text_tables import TextTable, split_rows
from nosomap.storage.files import unique_name

SERIES_MATRIX = "series matrix"
SIMULATOR = "nosomap simulator"  # the contributor of every simulated file
_MARKED_LINE = re.compile(r"\n([!^].*)")
_ID_HEADER = re.compile(r'"?ID(_REF)?"?\t')


@dataclass
class Entity:
    kind: str
    name: str = ""
    lines: list[str] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    table: TextTable | None = None

    @cached_property
    def attributes(self) -> list[tuple[str, str]]:
        """`!Sample_title = x` is ("sample_title", "x")."""
        parts = (re.split(r" *= ?|\t", line[1:], maxsplit=1) for line in self.lines)
        return [(key.strip().lower(), "".join(value)) for key, *value in parts]

    def values(self, key: str) -> list[str]:
        return [value.strip().strip('"') for name, value in self.attributes if name == key]

    def value(self, key: str) -> str | None:
        return next(iter(self.values(key)), None)


def read_entities(path: Path, scratch: Path) -> list[Entity]:
    """Each table's rows are copied to a file in `scratch`, so none is held in memory."""
    entities = [Entity(SERIES_MATRIX)]
    rows: TextIO | None = None
    begun = False
    # Submitters' text reaches GEO in any encoding, and users cannot mend GEO's files.
    with opened_text(path, errors="replace", whole=True) as text, ExitStack() as open_table:
        for piece in _pieces(path, text):
            entity = entities[-1]
            if piece[0] not in "!^":
                if rows is None and (piece := _start_table(path, entity, piece, begun, scratch)):
                    assert entity.table
                    rows = open_table.enter_context(
                        entity.table.path.open("w", encoding="utf-8", newline="")
                    )
                if rows:
                    rows.write(piece)
                continue
            open_table.close()
            rows, word = None, piece.strip().lower()
            if begun and not word.endswith("_table_end"):
                break
            begun = word.endswith("_table_begin")
            if piece[0] == "^":
                kind, _, name = piece[1:].partition("=")
                entities.append(Entity(kind.strip().lower(), name.strip()))
                check_shape(str(path), samples=len(entities) // 2)
            else:
                entity.lines.append(piece)
    if begun:
        raise damaged(path, "a table has no end mark")
    return entities if entities[0].lines else entities[1:]


def _pieces(path: Path, text: TextIO) -> Iterator[str]:
    """Each line that starts with ! or ^, and runs of other lines with a newline before each."""
    for lines in whole_lines(path, text):
        lines = "\n" + lines[:-1]
        # Nearly all of a file is tables, and `in` is much quicker than a pattern.
        yield from filter(
            None, _MARKED_LINE.split(lines) if "!" in lines or "^" in lines else [lines]
        )


def _start_table(path: Path, entity: Entity, piece: str, begun: bool, scratch: Path) -> str:
    """Take in the lines up to a table's header. If there is one, return what follows it."""
    for found in re.finditer(r".+", piece):
        line = found[0]
        if line.startswith("#"):
            column, _, description = line[1:].partition("=")
            entity.descriptions[column.strip()] = description.strip()
        elif line.strip() and (begun or _ID_HEADER.match(line)):  # Old files have no begin mark.
            is_matrix = entity.kind == SERIES_MATRIX
            header = next(split_rows(str(path), [line], "\t"))
            label = f"{path} ({entity.name})" if entity.name else str(path)
            rows = scratch / unique_name("rows")
            entity.table = TextTable(label, rows, tuple(header), ragged=not is_matrix)
            return piece[found.end() :] or "\n"
        elif line.strip() and entity.lines:
            entity.lines[-1] += " " + line  # A value with a line break in it.
    return ""
