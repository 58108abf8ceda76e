"""What every report is made with: a run's tables, and the templates."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from nosomap.storage.session import Session, literal, session
from nosomap.storage.store import Schema

if TYPE_CHECKING:
    from jinja2 import Environment

    from nosomap.arrays import Floats

Record = Mapping[str, Any]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@contextmanager
def reading(run: Schema) -> Iterator[Session]:
    with session(task=True) as db:
        for table in run.tables:
            db.view(table, run.files(table))
        yield db


def where(**values: Any) -> str:
    """The SQL condition that these columns have these values."""
    return " AND ".join(f"{column} = {literal(value)}" for column, value in values.items())


def protocols(db: Session) -> list[str]:
    """Holdout comes first."""
    found = db.rows("SELECT DISTINCT protocol FROM metrics ORDER BY protocol != 'holdout'")
    return [protocol for (protocol,) in found]


def columns(db: Session, sql: str) -> "dict[str, Floats]":
    found = db.connection.sql(sql).fetchnumpy()
    return {name: values.astype(float) for name, values in found.items()}


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def fill(template: str, **values: Any) -> str:
    """Values are escaped, except in a template that ends in .txt."""
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("nosomap.report"),
        autoescape=lambda name: not str(name).endswith(".txt"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,}".format
    templates.filters["percent"] = lambda share: f"{100 * share:.3g}%"
    return templates
