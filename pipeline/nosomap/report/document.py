"""A run's report, with the figures and tables that its templates put on it."""

import json
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from nosomap.errors import NosomapError
from nosomap.report.drawing import styled
from nosomap.report.page import Table, data_url, fill, reading
from nosomap.storage.store import Schema


@dataclass
class Exhibits:
    """The templates hand in each figure and table, so an export shows what the report shows."""

    figures: list[tuple[str, str, str]] = field(default_factory=list)
    tables: list[tuple[str, str, Table]] = field(default_factory=list)

    def figure(self, title: str, caption: str, svg: str) -> str:
        """Returns its address, for an image."""
        self.figures.append((str(title), str(caption), svg))
        return data_url("image/svg+xml", svg.encode())

    def table(self, title: str, note: str, table: Table) -> Table:
        self.tables.append((str(title), str(note), table))
        return table


@dataclass(frozen=True)
class Document:
    """`values` are what the page was filled with."""

    html: str
    exhibits: Exhibits
    values: dict[str, Any]


def compose(run: Schema) -> Document:
    if "metrics" not in run.tables:
        raise NosomapError(
            f"'{run.name}' is only a cohort, and has no report. Make one with: nosomap run JOB.toml"
        )
    study, job, exhibits = run.details["study"], _without_sql(run.details["job"]), Exhibits()
    with reading(run) as db, styled(simulated=run.details["simulated"]):
        values = import_module(f"nosomap.report.{study}.page").contents(db, run)
    values |= {"run": run, "job": job, "resolved": json.dumps(job, indent=1, ensure_ascii=False)}
    return Document(fill(f"{study}.html", exhibits=exhibits, **values), exhibits, values)


def _without_sql(settings: Any) -> Any:
    """A cohort's own SQL can name patients, so it stays in the workspace."""
    if not isinstance(settings, dict):
        return settings
    return {
        key: "(in the run's manifest.json)" if key == "sql" else _without_sql(value)
        for key, value in settings.items()
    }
