"""Parses a text table in pieces: by Arrow, or row by row where a piece is not plain."""

import io
from collections.abc import Collection, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from nosomap.sources.text_tables import MAX_ROW, TextTable

_PIECE = 1 << 22  # bytes
# Each column of a piece has a fixed cost in time, and each cell some 100 bytes of memory.
_PIECE_PER_COLUMN = 400


def pieces_of(table: TextTable, skip: int = 0) -> Iterator[bytes]:
    """Runs of whole rows, after the first `skip` rows."""
    size = max(_PIECE, _PIECE_PER_COLUMN * len(table.header))
    with table.path.open("rb") as file:
        for _ in range(skip):
            _whole_rows(table, file, 0)
        while piece := _whole_rows(table, file, size):
            yield piece


def _whole_rows(table: TextTable, file: BinaryIO, size: int) -> bytes:
    parts, extra = [file.read(size), file.readline()], 0
    quotes = 0 if table.ragged else sum(_count(part, b'"') for part in parts)
    while quotes % 2 and extra < MAX_ROW and (line := file.readline()):
        parts.append(line)
        quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(parts)


def _count(piece: bytes, mark: bytes) -> int:
    """As `bytes.count`, but several times as fast, and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(mark)))


def plain_cells(
    table: TextTable,
    piece: bytes,
    texts: Sequence[int],
    numbers: Collection[int] = (),
    missing: Sequence[str] = (),
) -> pa.RecordBatch | None:
    """The columns `texts` and then `numbers`, or None if Arrow cannot be trusted with the piece."""
    has_quotes = not table.ragged and b'"' in piece
    if has_quotes and b" " in piece and b' "' in piece:  # Arrow would keep such a quote as text.
        return None
    types = {f"c{at}": pa.string() for at in texts} | {f"c{at}": pa.float64() for at in numbers}
    names = [f"c{at}" for at in range(len(table.header))]
    try:
        cells = csv.read_csv(
            pa.py_buffer(piece),
            csv.ReadOptions(use_threads=False, block_size=len(piece) + 1, column_names=names),
            csv.ParseOptions(delimiter=table.delimiter, quote_char=has_quotes and '"'),
            csv.ConvertOptions(
                check_utf8=False, column_types=types, include_columns=[*types], null_values=missing
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes:  # Arrow lets an unclosed quote swallow the rows below it.
        breaks = _count(piece, b"\n") - piece.startswith(b"\n") - piece.endswith(b"\n")
        if cells.num_rows != breaks + 1 or _count(piece, b'"') % 2:
            return None
    return next(iter(cells.combine_chunks().to_batches()), None)


def text_cells(table: TextTable, piece: bytes, columns: Sequence[int]) -> pl.DataFrame:
    """The distinct `columns` as text, named c0, c1 and so on by their places in the table."""
    if (cells := plain_cells(table, piece, columns)) is not None:
        return pl.DataFrame(cells)
    rows = list(table.rows_among(io.StringIO(piece.decode()), strict=True))
    return pl.DataFrame(pl.Series(f"c{at}", [row[at] for row in rows], pl.String) for at in columns)
