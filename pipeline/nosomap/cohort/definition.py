"""Resolves a job's code lists and SELECTs against a dataset."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nosomap.cohort.settings import CodeRange, CohortSettings
from nosomap.cohort.user_select import blamed, defining_categories, run_select
from nosomap.errors import NosomapError
from nosomap.storage.session import Session, literal, query, session
from nosomap.storage.store import Schema

_RANGE_COLUMNS = {
    "role": "VARCHAR",
    "icd_version": "TINYINT",
    "first_prefix": "VARCHAR",
    "last_prefix": "VARCHAR",
}


def define(out: Path, dataset: Schema, others: Sequence[Schema], settings: CohortSettings) -> None:
    """Write `code_lists` (each code in use, by role), `selected` (the SELECTs' rows), `notes`."""
    lists = {role: codes.ranges() for role, codes in settings.code_lists().items()}
    with session(out, task=True) as db:
        _open(db, dataset, others, out)
        db.make("cohort/used_codes")
        db.execute("CREATE TABLE selected (role VARCHAR, subject_id BIGINT, visit_id BIGINT)")
        for role, sql in settings.selects().items():
            run_select(db, role, sql)
            with blamed(role):
                db.execute(f"INSERT INTO selected SELECT {literal(role)}, * FROM select_{role}")

        notes = []
        for role in settings.selects():
            # Nobody who remains has an excluding code, so those need no hiding.
            if role != "exclude" and (traced := _traced(db, dataset, role, lists)):
                lists[f"{role}_sql"] = traced
                listed = ", ".join(f"ICD-{entry.icd_version} {entry.first}" for entry in traced)
                notes.append(f"cohort.{role}.sql depends on {listed}. Those codes are hidden.")
        ranges = [(role, *entry) for role, entries in lists.items() for entry in entries]
        db.constant("code_ranges", _RANGE_COLUMNS, ranges)
        db.make("cohort/code_lists")
        _require_cases(db, dataset, settings)
        notes += _doubts(db, settings)
        db.constant("notes", {"note": "VARCHAR"}, [[note] for note in notes])
        for table in ("code_ranges", "code_lists", "selected", "notes"):
            db.write(f"FROM {table} ORDER BY ALL", out / f"{table}.parquet")


def check_selects(dataset: Schema, others: Sequence[Schema], settings: CohortSettings) -> None:
    """Bind the job's SELECTs to the tables, and read no row."""
    with session(task=True) as db:
        _open(db, dataset, others)
        for role, sql in settings.selects().items():
            run_select(db, role, sql)


def _open(db: Session, dataset: Schema, others: Sequence[Schema], *writable: Path) -> None:
    db.add_macros()
    db.follow([dataset, *others])
    db.prefer(dataset)
    db.confine([*writable, *(schema.folder for schema in (dataset, *others))])


def _traced(
    db: Session, dataset: Schema, role: str, lists: dict[str, list[CodeRange]]
) -> list[CodeRange]:
    hidden = [
        f"icd_version = {entry.icd_version} "
        f"AND code_between(code, {literal(entry.first)}, {literal(entry.last)})"
        for entry in (*lists.get("hide", ()), *lists.get("controls", ()))
    ]
    with blamed(role):
        found = defining_categories(db, dataset, role, hidden)
    categories = [category.split(":", 1) for category in found]
    db.attach(dataset)  # with its true codes again
    return [CodeRange(int(version), prefix, prefix) for version, prefix in categories]


def _require_cases(db: Session, dataset: Schema, settings: CohortSettings) -> None:
    if settings.cases.sql:
        if not db.value("SELECT count(*) FROM selected WHERE role = 'cases'"):
            raise NosomapError(
                "The cohort is empty: cohort.cases.sql returns no row. Try it with nosomap sql; "
                "codes are stored in upper case and without dots."
            )
    elif not db.value("SELECT count(*) FROM code_lists WHERE role = 'cases'"):
        raise NosomapError(
            f"The cohort is empty: nobody in '{dataset.name}' has a code of cohort.cases. "
            "Check the codes and their ICD version, with: nosomap sql "
            f"\"SELECT * FROM {dataset.name}.codes WHERE title ILIKE '%word%'\""
        )


def _doubts(db: Session, settings: CohortSettings) -> Iterator[str]:
    """What looks like an oversight in the user's own lists."""
    versions = {row[0] for row in db.rows("SELECT DISTINCT icd_version FROM used_codes")}
    unused = db.rows(query("cohort/unused_ranges"))
    for role, codes in settings.code_lists().items():
        if codes.preset:
            continue
        for version, given in ((9, codes.icd9), (10, codes.icd10)):
            if given is None and version in versions:
                yield (
                    f"cohort.{role} has no icd{version} list, so it misses everything coded in "
                    f"ICD-{version}. Add the codes, or icd{version} = [] if that is meant."
                )
        if idle := [entry for of, version, entry in unused if of == role and version in versions]:
            yield f"These entries of cohort.{role} match no diagnosis: {', '.join(idle[:20])}."
