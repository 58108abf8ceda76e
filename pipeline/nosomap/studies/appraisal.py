"""The last stage of any study: subgroups, calibration and net benefit, from its predictions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nosomap.evaluation.calibration import calibration
from nosomap.evaluation.decision import decision_curves
from nosomap.evaluation.subgroups import accuracy, discrimination, memberships
from nosomap.evaluation.summary import KEY, by_split, metrics, spreads
from nosomap.privacy import SMALLEST_SHOWN
from nosomap.runs.runner import Runner
from nosomap.settings import Job
from nosomap.storage.files import digest
from nosomap.storage.frames import as_frame, read, read_groups, scan
from nosomap.storage.session import session
from nosomap.storage.store import Schema
from nosomap.studies.omics.samples import as_text

FEWEST_PER_CLASS, FEWEST_SAMPLES = 5, 10
_READS = ("predictions", "metrics", "cohort")
_COLUMNS = {"sex": r"sex|gender", "age": r"age(_(in_)?(y|yrs?|years?))?"}
_YEARS = r"(?i)^(\d+(?:\.\d+)?)\s*(?:y|yrs?|years?(?: old)?)?$"
_SCORES = ("is_case", "probability")
_EVERYBODY = pl.lit("all").alias("subgroup")
_WHO_WAS_TESTED = pl.col("^(variant|repeat|subject_id|sample_id|is_case)$")

Tables = Mapping[str, Sequence[Path]]


@dataclass(frozen=True)
class _Terms:
    """`prevalence` is the source population's, where matching has fixed the sample's."""

    study: str
    test_fraction: float
    prevalence: float | None


def appraise(
    run: Runner, job: Job, dataset: Schema, tables: Tables, prevalence: float | None
) -> Tables:
    """`tables` with more rows of `metrics`, and with `subgroups` and `decision_curves`."""
    files = {table: tables.get(table, []) for table in _READS}
    parts = [
        (file.parent.parent.name, file.parent.name.partition("@")[0])
        for table in _READS
        for file in files[table]
    ]
    terms = _Terms(job.study, job.model_dump()["evaluation"]["test_fraction"], prevalence)
    stage = run.stage(
        "appraisal",
        {"predictions": digest(parts), "data": dataset.fingerprint, "prevalence": prevalence},
        _write,
        {"all": (dataset, files, terms)},
    )
    written = ("metrics", "subgroups", "decision_curves")
    return {**tables, **{t: [*tables.get(t, ()), *stage.files(t)] for t in written}}


def _write(out: Path, dataset: Schema, files: Tables, terms: _Terms) -> None:
    """The predictions can be larger than a worker's memory, and no split spans two files."""
    predicted, holdout = files["predictions"], pl.col("protocol") == "holdout"
    people = _patients(dataset, files["cohort"]) if files["cohort"] else _samples(dataset)
    who = [name for name in people.columns if name not in _COLUMNS]
    tested = _tested(predicted)
    groups = memberships(people.join(tested, on=who, how="semi"))
    sizes = _sizes(tested.join(groups, on=who), who[-1], terms.study)
    shown = sizes.filter(~pl.col("withheld")).select("variant", "subgroup")
    groups = groups.filter(pl.col("subgroup").is_in(shown["subgroup"].implode()))

    def within_groups(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(holdout).join(groups, on=who, maintain_order="left")

    def where_shown(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        found = pl.concat(parts)
        return shown.join(found, on=shown.columns, maintain_order="left_right")[found.columns]

    tables = {"subgroups": sizes}
    if terms.study == "audit":  # Its classifiers give classes, and no probabilities.
        repeats = by_split(within_groups(read(predicted)), accuracy, "label", "predicted")
        tables["metrics"] = metrics(where_shown([repeats]), terms.test_fraction)
    else:
        # A study gives a Brier score to those models whose scores are probabilities.
        scored = read(files["metrics"]).filter(metric="brier").select(KEY)

        def of_risks(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.join(scored, on=KEY, how="semi", maintain_order="left")

        def measured(rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
            grouped = within_groups(rows)
            return (
                by_split(of_risks(rows).with_columns(_EVERYBODY), calibration, *_SCORES),
                by_split(grouped, discrimination, *_SCORES, "called"),
                by_split(of_risks(grouped), calibration, *_SCORES),
            )

        if terms.study == "response":
            rows, measure = read(predicted), partial(discrimination, variance=False)
            repeats = where_shown([by_split(within_groups(rows), measure, *_SCORES, "called")])
            pooled = _pooled_calibration(of_risks(rows).with_columns(_EVERYBODY))
            tables["metrics"] = pl.concat([pooled, spreads(repeats)])
        else:
            overall, *subgroups = zip(*(measured(read(file)) for file in predicted), strict=True)
            repeats = pl.concat([*overall, *map(where_shown, subgroups)])
            tables["metrics"] = metrics(repeats, terms.test_fraction)
        by_model = (of_risks(rows.filter(holdout)) for rows in read_groups(predicted, *KEY))
        if curves := [decision_curves(rows, terms.prevalence) for rows in by_model if rows.height]:
            tables["decision_curves"] = pl.concat(curves)
    for table, frame in tables.items():
        frame.write_parquet(out / f"{table}.parquet")


def _tested(predicted: Sequence[Path]) -> pl.DataFrame:
    """Who was in each test set under holdout. Every model of a split has the same."""
    found: dict[tuple[Any, ...], pl.DataFrame] = {}
    for file in predicted:
        rows = scan(file).filter(protocol="holdout").select(_WHO_WAS_TESTED).unique().collect()
        found = rows.partition_by("variant", "repeat", as_dict=True) | found
    return pl.concat(found.values())


def _patients(dataset: Schema, cohort: Sequence[Path]) -> pl.DataFrame:
    """A control's index stay, and so their age, can differ between the ratios."""
    with session(task=True) as db:
        db.view("cohort", cohort, "protocol = 'holdout'")
        for table in ("patients", "visits"):
            db.view(table, dataset.files(table))
        described = db.connection.sql("""
            SELECT variant, subject_id, sex, age FROM cohort
            JOIN visits USING (subject_id, visit_id) JOIN patients USING (subject_id)""")
        return as_frame(described)


def _samples(dataset: Schema) -> pl.DataFrame:
    sheet = read(dataset.files("samples"))

    def column(pattern: str) -> pl.Series | pl.Expr:
        found = [name for name in sheet.columns if re.fullmatch(pattern, name)]
        return as_text(sheet[found[0]]) if found else pl.lit(None, pl.String)

    people = sheet.select("sample_id", **{name: column(p) for name, p in _COLUMNS.items()})
    return people.with_columns(pl.col("age").str.extract(_YEARS).cast(pl.Float64, strict=False))


def _sizes(tested: pl.DataFrame, unit: str, study: str) -> pl.DataFrame:
    """How many of each subgroup were ever tested, and whether that is too few to measure."""
    members = pl.col(unit).n_unique()
    if study == "audit":
        cases, too_few = pl.lit(None), members < FEWEST_SAMPLES
    else:
        cases = pl.col(unit).filter("is_case").n_unique()
        too_few = pl.min_horizontal(cases, members - cases) < FEWEST_PER_CLASS
    if study == "diagnosis":
        # Each metric is a mean over test sets, so it is those that must be large enough.
        rows = pl.min_horizontal(pl.sum("is_case"), (~pl.col("is_case")).sum())
        too_few = rows < SMALLEST_SHOWN * tested["repeat"].n_unique()
    sizes = tested.group_by("variant", "subgroup").agg(
        tested=members, cases=cases, withheld=too_few
    )
    by_sex = pl.col("subgroup").str.starts_with("sex")
    return sizes.cast({"tested": pl.Int64, "cases": pl.Int64}).sort("variant", ~by_sex, "subgroup")


def _pooled_calibration(risks: pl.DataFrame) -> pl.DataFrame:
    """One replicate's few test samples give wild slopes, so the value is fitted to all at once."""
    pooled = by_split(risks.with_columns(repeat=0), calibration, *_SCORES)["value"]
    each = spreads(by_split(risks, calibration, *_SCORES))
    value = pl.when(pl.col("low").is_not_null()).then(pooled.fill_nan(None))
    return each.with_columns(value=value, sd=pl.lit(None, pl.Float64))
