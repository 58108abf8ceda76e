"""Runs a job's own SELECT, and finds the diagnosis codes that it depends on."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import duckdb

from nosomap.errors import NosomapError
from nosomap.storage.session import Session, identifier, literal, parquet
from nosomap.storage.store import Schema

MAX_TRACED = 150


def run_select(db: Session, role: str, sql: str) -> None:
    """Make the view `select_<role>(subject_id, visit_id)`. Only cases need a visit."""
    with blamed(role):
        statements = db.connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise NosomapError(f"cohort.{role}.sql must be one SELECT, and nothing else.")
        db.execute(f"CREATE VIEW given_{role} AS {statements[0].query}")
        columns = [row[0].lower() for row in db.rows(f"DESCRIBE given_{role}")]
        needed = ["subject_id", "visit_id"] if role == "cases" else ["subject_id"]
        if missing := [column for column in needed if column not in columns]:
            raise NosomapError(
                f"cohort.{role}.sql returns no {missing[0]}. Select {' and '.join(needed)}."
            )
        visit = "visit_id" if role == "cases" else "NULL"
        db.execute(
            f"CREATE VIEW select_{role} AS SELECT DISTINCT subject_id::BIGINT AS subject_id, "
            f"{visit}::BIGINT AS visit_id FROM given_{role}"
        )


@contextmanager
def blamed(role: str) -> Iterator[None]:
    """The message goes into a job's log, so it may quote no value from the data and no id."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.PermissionException) as error:
        if not isinstance(error, duckdb.InvalidInputException) or "preset" in str(error):
            cause = re.sub(r"\d{6,}", "…", str(error))
            raise NosomapError(f"cohort.{role}.sql failed. {cause}") from error
        raise _on_a_value(role, error) from None
    except duckdb.Error as error:
        if os.strerror(errno.ENOSPC) in str(error):
            raise
        raise _on_a_value(role, error) from None


def _on_a_value(role: str, error: duckdb.Error) -> NosomapError:
    return NosomapError(
        f"cohort.{role}.sql failed. {str(error).partition(':')[0]}, on a value that is not shown "
        "since it may be a patient's. To see it, run the query with: nosomap sql"
    )


def defining_categories(
    db: Session, dataset: Schema, role: str, hidden: Sequence[str]
) -> list[str]:
    """The three-character categories, as 'version:code', that decide whom a SELECT returns.

    Reading them from the SQL would miss joins, titles and patterns. So this disguises groups of
    codes, and halves each group whose disguise changes the result. `hidden` holds conditions
    for codes that the job hides anyway, and that need no tracing.
    """
    diagnoses = parquet(dataset.files("diagnoses"))
    category = "icd_version || ':' || left(code, 3)"
    always = " OR ".join(hidden) or "false"

    def result(disguised: str) -> Any:
        db.execute(
            f"CREATE OR REPLACE VIEW {identifier(dataset.name)}.diagnoses AS SELECT * REPLACE ("
            f"CASE WHEN {disguised} THEN '!' || translate(lower(code), '0123456789', "
            f"'!#$&()*+/:') ELSE code END AS code) FROM {diagnoses}"
        )
        return db.rows(f"SELECT count(*), sum(hash(subject_id, visit_id)) FROM select_{role}")

    whole, codeless = result("false"), result("true")
    if whole == codeless:
        return []
    if whole != result("false"):
        raise NosomapError(
            f"cohort.{role}.sql returns other rows each time, so the study could not be repeated. "
            "To draw a sample of the cases, use cohort.max_cases."
        )
    if result(always) == codeless:
        return []

    def matters(group: Sequence[str]) -> bool:
        between = f"{category} BETWEEN {literal(group[0])} AND {literal(group[-1])}"
        return bool(result(f"{between} AND NOT ({always})") != whole)

    every = f"SELECT DISTINCT {category} FROM {diagnoses} WHERE code IS NOT NULL ORDER BY 1"
    found = list(islice(_search([row[0] for row in db.rows(every)], matters), MAX_TRACED + 1))
    if len(found) > MAX_TRACED or result(f"{category} IN {literal(found)} OR {always}") != codeless:
        raise NosomapError(
            f"cohort.{role}.sql depends on diagnosis codes that could not be traced, and a model "
            "that saw them would only read the answer. List those codes in cohort.hide."
        )
    return found


def _search(group: Sequence[str], matters: Callable[[Sequence[str]], bool]) -> Iterator[str]:
    if not group or not matters(group):
        return
    if len(group) == 1:
        yield group[0]
    else:
        middle = len(group) // 2
        yield from _search(group[:middle], matters)
        yield from _search(group[middle:], matters)
