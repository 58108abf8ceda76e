"""What every report is made with: a run's tables, and the templates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from nosomap.storage.session import Session, session
from nosomap.storage.store import Schema

if TYPE_CHECKING:
    import numpy as np
    from jinja2 import Environment
    from numpy.typing import NDArray

Record = Mapping[str, Any]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


def with_interval(row: Record | None, sign: str = "", digits: int = 3) -> str:
    if row is None or row["value"] is None:
        return ""
    value, low, high = (f"{row[name]:{sign}z.{digits}f}" for name in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


@contextmanager
def reading(run: Schema) -> Iterator[Session]:
    with session(task=True) as db:
        for table in run.tables:
            db.view(table, run.files(table))
        yield db


def columns(db: Session, sql: str) -> "dict[str, NDArray[np.float64]]":
    found = db.connection.sql(sql).fetchnumpy()
    return {name: values.astype(float) for name, values in found.items()}


def fill(template: str, **values: Any) -> str:
    """Values are escaped, except in a template that ends in .txt."""
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("nosomap.report"),
        autoescape=lambda name: not str(name).endswith(".txt"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
