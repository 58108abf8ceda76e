"""The stages that draw the study's cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nosomap.cohort.build import Design, find_candidates, match
from nosomap.cohort.definition import define
from nosomap.errors import NosomapError
from nosomap.privacy import masked, roughly
from nosomap.runs.runner import Runner, Stage
from nosomap.storage.session import session
from nosomap.storage.store import Schema
from nosomap.studies.diagnosis.job import DiagnosisJob

_LISTS = {"cases", "controls", "related", "hide", "include", "exclude"}
_MATCHING = {"match", "age_caliper", "max_cases"}
_LAST_INCLUSION_STEP = 6
_MAY_BE_UNKNOWN = {"sex": "sex", "period": "real_year", "month": "month_admitted"}

LOOSEN = (
    "To match more, widen cohort.age_caliper, or match on less: "
    '--set cohort.age_caliper=5 --set \'cohort.match=["sex", "age"]\''
)


@dataclass(frozen=True)
class Size:
    """What attrition says of a design."""

    eligible_cases: int
    matched_sets: int
    prevalence: float


@dataclass(frozen=True)
class Cohorts:
    designs: list[Design]
    definition: Stage
    matching: Stage
    sizes: dict[Design, Size]
    notes: list[str]
    unknown_keys: list[str]

    @property
    def definition_folder(self) -> Path:
        return self.definition.parts["all"].folder

    def tables(self) -> dict[str, list[Path]]:
        firsts = [design.name for design in self.designs if design.draw == 0]
        return {
            **{
                table: [self.matching.file(name, table) for name in firsts]
                for table in ("cohort", "attrition", "exclusions", "balance")
            },
            **{table: self.definition.files(table) for table in ("code_ranges", "code_lists")},
        }


def draw_cohorts(
    run: Runner, job: DiagnosisJob, dataset: Schema, others: Sequence[Schema], *, redraw: bool
) -> Cohorts:
    cohort, published = job.cohort, job.as_published
    definition = run.stage(
        "definition",
        {
            "data": {schema.name: schema.fingerprint for schema in (dataset, *others)},
            "cohort": cohort.model_dump(include=_LISTS),
        },
        define,
        {"all": (dataset, others, cohort)},
    )
    eligibility = run.stage(
        "eligibility",
        {
            "definition": definition.key,
            "cohort": cohort.model_dump(exclude={*_LISTS, *_MATCHING, "controls_per_case"}),
            "as_published": published.model_dump(exclude=_MATCHING),
        },
        find_candidates,
        {
            f"{protocol}-bucket{bucket}": (
                *(dataset, bucket, definition.parts["all"].folder),
                *(job.cohort_under(protocol), protocol),
            )
            for protocol in job.protocols
            for bucket in range(dataset.details["buckets"])
        },
    )
    designs = [
        Design(protocol, ratio, draw)
        for protocol in job.protocols
        for ratio in cohort.controls_per_case
        for draw in range(job.evaluation.repeats if redraw and protocol == "as_published" else 1)
    ]
    matching = run.stage(
        "matching",
        {
            "eligibility": eligibility.key,
            "seed": job.seed,
            "cohort": cohort.model_dump(include=_MATCHING),
            "as_published": published.model_dump(include=_MATCHING),
        },
        match,
        {
            design.name: (
                eligibility.files("candidates", design.protocol),
                *(job.cohort_under(design.protocol), design, job.seed),
            )
            for design in designs
        },
    )
    with session(task=True) as db:
        db.view("notes", definition.files("notes"))
        notes = [row[0] for row in db.rows("FROM notes")]
        db.view("candidates", eligibility.files("candidates", "holdout"))
        asked = {key for protocol in job.protocols for key in job.cohort_under(protocol).match}
        unknown: list[str] = [
            key
            for key, column in _MAY_BE_UNKNOWN.items()
            if key in asked and not db.rows(f"FROM candidates WHERE {column} IS NOT NULL LIMIT 1")
        ]
        notes += [f"The data give no {key}, so controls were not matched on it." for key in unknown]
        sizes = {}
        for design in designs:
            db.view(
                "attrition",
                [matching.file(Design(design.protocol, design.ratio).name, "attrition")],
            )
            db.view("cohort", [matching.file(design.name, "cohort")])
            sets = db.value("SELECT count(*) FROM cohort WHERE is_case")
            sizes[design] = size_of(db.records("FROM attrition ORDER BY step"), sets)
    return Cohorts(designs, definition, matching, sizes, notes, unknown)


def size_of(attrition: Sequence[dict[str, Any]], matched_sets: int) -> Size:
    *before_matching, _ = attrition
    for step in before_matching:
        for arm in ("cases", "controls"):
            if not step[arm]:
                cause = f"the last {arm} left at the step '{step['reason']}'"
                raise NosomapError(
                    f"The cohort is empty: {cause if step['step'] else f'there are no {arm}'}. "
                    "Loosen that rule in the job's [cohort] table."
                )
    source = [step for step in attrition if step["step"] <= _LAST_INCLUSION_STEP][-1]
    prevalence = source["cases"] / (source["cases"] + source["controls"])
    return Size(before_matching[-1]["cases"], matched_sets, prevalence)


def require_enough(cohorts: Cohorts, needed: int) -> None:
    for design, size in cohorts.sizes.items():
        if size.matched_sets >= needed:
            continue
        found = f"Too few cases to evaluate: a study needs {needed} matched cases, and"
        if size.eligible_cases < needed:
            raise NosomapError(
                f"{found} the eligible cases number {masked(size.eligible_cases)}. Use a larger "
                "dataset or a wider definition. The cohort's tables need no minimum: "
                "nosomap cohort JOB.toml"
            )
        fix = LOOSEN
        if design.protocol == "as_published":
            fix = (
                "MIMIC shifts each patient's dates, so few share the paper's month. Leave it out: "
                '--set \'as_published.match=["sex", "anchor_age"]\''
            )
        raise NosomapError(
            f"{found} {design.protocol} matched {roughly(size.matched_sets)} of "
            f"{roughly(size.eligible_cases)} at {design.variant}. {fix}"
        )
