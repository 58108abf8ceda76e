"""Tables as files in which a spreadsheet runs no text as a formula."""

import csv
import io
import re
from datetime import datetime
from typing import Any

from nosomap.report.page import Table

_FORMULA = re.compile(r"(?![-+]?[\d.]+$)(\s*[-+=@]|[\t\r])")
_ESTIMATE = re.compile(r"[-+]?[\d.]+ (\(|to |± )[-+\d.()± to]+")
_WIDEST = 60


def inert(value: Any) -> Any:
    """For CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return str(value).lower() if isinstance(value, bool) else value


def as_csv(table: Table) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    rows = ([inert(_typeset(cell)) for cell in row] for row in (table.header, *table.rows))
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _typeset(cell: Any) -> Any:
    """'-0.2 (-0.3 to +0.1)' needs no apostrophe once it has true minus signs and no plus."""
    if isinstance(cell, str) and _ESTIMATE.fullmatch(cell):
        return cell.replace("+", "").replace("-", "\N{MINUS SIGN}")
    return cell


def as_xlsx(table: Table) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same table, the same bytes
        sheet, bold, plain = book.add_worksheet(), book.add_format({"bold": 1}), book.add_format()
        for at, cells in enumerate(zip(table.header, *table.rows, strict=True)):
            sheet.set_column(at, at, min(max(len(str(cell)) for cell in cells) + 2, _WIDEST))
            for row, cell in enumerate(cells):
                if isinstance(cell, int | float):
                    sheet.write_number(row, at, cell)
                elif cell and cell.startswith("<r>"):
                    # XlsxWriter would take it for its own markup, and write it unescaped.
                    sheet.write_rich_string(row, at, cell[:1], plain, cell[1:])
                elif cell:
                    sheet.write_string(row, at, cell, plain if row else bold)
        sheet.freeze_panes(1, 0)
    return content.getvalue()
