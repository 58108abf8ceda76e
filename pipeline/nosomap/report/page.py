"""What every report is made with: a run's tables, and one self-contained page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nosomap.storage.session import Session, session
from nosomap.storage.store import Schema


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def with_interval(row: Mapping[str, Any] | None, sign: str = "") -> str:
    if row is None or row["value"] is None:
        return ""
    return f"{row['value']:{sign}.3f} ({row['low']:{sign}.3f} to {row['high']:{sign}.3f})"


@contextmanager
def reading(run: Schema) -> Iterator[Session]:
    with session(task=True) as db:
        for table in run.tables:
            db.view(table, run.files(table))
        yield db


def fill(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("nosomap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(**values)
