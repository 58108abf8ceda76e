"""The files for a paper: a report's figures and tables, a methods paragraph and a checklist."""

import re
from collections.abc import Container

from nosomap.errors import NosomapError
from nosomap.report.cells import printable
from nosomap.report.document import Document, compose
from nosomap.report.page import Table, fill, reading
from nosomap.report.spreadsheets import as_csv, as_xlsx
from nosomap.storage.store import REPORT, Schema

_WRITERS = {"csv": as_csv, "xlsx": as_xlsx}
_METRICS_NOTE = {
    False: "Every metric of every model. low and high are a 95% interval.",
    True: "Every metric of every model. low and high hold the central 95% of the replicates, and "
    "are no confidence interval.",
}


def paper_files(run: Schema, form: str) -> dict[str, bytes]:
    """Each file's content, by its path."""
    if form not in _WRITERS:
        raise NosomapError(f"Tables cannot be written as {form!r}. Give the format csv or xlsx.")
    document, write, simulated = compose(run), _WRITERS[form], run.details["simulated"]
    files: dict[str, bytes] = {}
    captions = []
    for title, caption, svg in document.exhibits.figures:
        path = _unused("figures", title, "svg", files)
        files[path] = svg.encode()
        captions.append([path, title, caption])
    note = _METRICS_NOTE[run.details["study"] == "response"]
    for title, caption, table in [*document.exhibits.tables, ("Metrics", note, _metrics(run))]:
        path = _unused("tables", title, form, files)
        files[path] = write(_marked(table) if simulated else table)
        captions.append([path, title, (caption + " Simulated data." * simulated).strip()])
    return files | {
        f"captions.{form}": write(Table(("File", "Title", "Caption"), captions)),
        f"checklist.{form}": write(_checklist(document)),
        "methods.txt": _methods(run, document).encode(),
        REPORT: document.html.encode(),
    }


def _unused(folder: str, title: str, ending: str, taken: Container[str]) -> str:
    """A title can hold a user's text, so only its plain letters and digits name the file."""
    stem = "_".join(re.findall(r"[a-z0-9]+", title.lower().replace("'", "")))[:80]
    path, number = f"{folder}/{stem}.{ending}", 1
    while path in taken:
        number += 1
        path = f"{folder}/{stem}_{number}.{ending}"
    return path


def _marked(table: Table) -> Table:
    return Table([*table.header, "Data"], [[*row, "simulated"] for row in table.rows])


def _metrics(run: Schema) -> Table:
    """Rounded as in the report: a share to 16 digits would spell out its count."""
    with reading(run) as db:
        found = db.connection.sql("""
            SELECT COLUMNS(* EXCLUDE (value, sd, low, high)),
                round(COLUMNS(['value', 'sd', 'low', 'high']), 3) FROM metrics""")
        return Table(found.columns, found.fetchall())


def _methods(run: Schema, document: Document) -> str:
    text = fill(f"methods_{run.details['study']}.txt", **document.values)
    return " ".join(printable(text).split()) + "\n"


def _checklist(document: Document) -> Table:
    rows = []
    for line in filter(None, fill("checklist.txt", **document.values).splitlines()):
        guideline, item, topic, where, left = (cell.strip() for cell in line.split("|"))
        status = "author" if not where else "partly" if left else "covered"
        rows.append([guideline, item, topic, status, where, left])
    return Table(("Guideline", "Item", "Topic", "Status", "Covered in", "Left to you"), rows)
