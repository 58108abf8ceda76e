"""What the commands print of datasets and runs."""

import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nosomap.api.workspace import ENTRY
from nosomap.cli.text_table import printable, text_table
from nosomap.privacy import masked

if TYPE_CHECKING:
    from nosomap.api.run import Run
    from nosomap.storage.store import Schema
    from nosomap.studies.prediction import Prediction


def print_dataset(dataset: "Schema") -> None:
    details = dataset.details
    print(f"Loaded '{dataset.name}' ({dataset.origin}).\n")
    shown = masked if details["content"] == "clinical" else "{:,}".format
    rows = [(f"{dataset.name}.{table}", shown(count)) for table, count in details["rows"].items()]
    if details["content"] == "omics":
        # People query the long view, and only studies read the blocks under it.
        cells = details["rows"]["matrix"] * details["rows"]["samples"]
        rows[-1] = (f"{dataset.name}.measurements", f"{cells:,}")
    print(text_table(("table", "rows"), rows))
    for note in details["notes"]:
        print(f"Note: {printable(note)}", file=sys.stderr)
    if others := details["not_loaded"]:
        print(f"\nTo query these too, add --table NAME: {', '.join(others[:40])}", file=sys.stderr)


def print_entries(entries: Sequence[dict[str, str]]) -> None:
    print(text_table(ENTRY, [[entry[column] for column in ENTRY] for entry in entries]))


def print_cohort(run: "Run") -> None:
    from nosomap.report.diagnosis.cohort_tables import cohort_tables
    from nosomap.report.page import reading

    if run.schema.details["simulated"]:
        print("Simulated data.\n")
    with reading(run.schema) as db:
        for cohort in cohort_tables(db):
            print(f"Cohort flow, {cohort.title}\n{text_table(*cohort.flow)}\n")
            print(f"Balance, {cohort.title}\n{text_table(*cohort.balance)}\n")
    print(
        "Counts from 1 to 10 are masked. For exact ones: "
        f'nosomap sql "FROM {run.name}.attrition" (also cohort, exclusions, balance)'
    )


def _print_paragraphs(paragraphs: Sequence[str]) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    print("\n".join(textwrap.fill(printable(text), width) for text in paragraphs))


def print_prediction(found: "Prediction") -> None:
    _print_paragraphs(found.summary)
    if found.validation is None:
        return
    rows = [
        [
            f"{metric}, {of_class}" if of_class else metric,
            "" if value is None else f"{value:.3f} ({low:.3f} to {high:.3f})",
            "" if holdout is None else f"{holdout:.3f}",
        ]
        for metric, of_class, value, low, high, holdout in found.validation.iter_rows()
    ]
    print(f"\n{text_table(('metric', 'here (95% interval)', 'holdout of the run'), rows)}")


def print_result(run: "Run") -> None:
    if "metrics" not in run.schema.tables:
        print_cohort(run)
        return
    from nosomap.report.answer import brief

    paragraphs, table = brief(run.schema)
    if run.schema.details["simulated"]:
        print("Simulated data: these figures say nothing about real patients.")
    _print_paragraphs(paragraphs)
    print(f"\n{text_table(*table)}\n" if table.rows else "")
    print(f"Report: {run.report()}")
