"""Reads an export back, as a spreadsheet or a viewer would."""

import csv
from xml.etree import ElementTree

from openpyxl import load_workbook


def rows_of(file):
    if file.suffix == ".csv":
        with file.open(encoding="utf-8-sig", newline="") as text:
            return list(csv.reader(text))
    rows = list(load_workbook(file).active.iter_rows())
    assert not [cell for row in rows for cell in row if cell.data_type == "f" or cell.hyperlink]
    return [["" if cell.value is None else cell.value for cell in row] for row in rows]


def records_of(file):
    header, *rows = rows_of(file)
    return [dict(zip(header, row, strict=True)) for row in rows]


def texts_of(svg):
    return [each.text or "" for each in ElementTree.parse(svg).iterfind(".//{*}text")]
