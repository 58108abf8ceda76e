"""The steps from a definition to matched, masked histories. Each is one task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nosomap.cohort.settings import CohortSettings
from nosomap.settings import Protocol
from nosomap.storage.session import Session, literal, query, session
from nosomap.storage.store import Schema


@dataclass(frozen=True)
class Design:
    """One matched cohort. The paper draws a new one for every repeat."""

    protocol: Protocol
    ratio: int
    draw: int = 0

    @property
    def name(self) -> str:
        return f"{self.protocol}-1to{self.ratio}-draw{self.draw}"

    @property
    def variant(self) -> str:
        return f"1:{self.ratio}"


def find_candidates(
    out: Path,
    dataset: Schema,
    bucket: int,
    definition: Path,
    settings: CohortSettings,
    protocol: Protocol,
) -> None:
    """Write one bucket's possible index stays, each with the first rule that it fails."""
    with session(out, task=True) as db:
        _open_bucket(db, dataset, bucket, definition, protocol)
        earlier = max(settings.min_earlier_visits, int(settings.window == "before_index"))
        db.set(
            history_window=settings.window,
            min_age=settings.min_age,
            max_age=settings.max_age,
            sex=settings.sex,
            min_earlier_visits=earlier,
            min_codes=settings.min_codes,
            has_controls=settings.controls is not None,
            has_include=settings.include is not None,
        )
        db.make("cohort/coded", "cohort/marks", "cohort/windows")
        db.write(query("cohort/candidates"), out / "candidates.parquet")


def match(
    out: Path, candidates: Sequence[Path], settings: CohortSettings, design: Design, seed: int
) -> None:
    """Write `cohort`, and for a first draw its `exclusions`, `attrition` and `balance`."""
    with session(out, task=True) as db:
        db.view("candidates", candidates)
        db.set(
            seed=f"{seed}:{design.draw}:",
            ratio=design.ratio,
            match_keys=["", *settings.match],
            max_cases=settings.max_cases,
            symmetric=design.protocol == "holdout",
        )
        db.make("cohort/eligible", "cohort/drawn_cases")
        db.execute("CREATE TABLE pairs (case_id BIGINT, subject_id BIGINT, visit_id BIGINT)")
        # Nearest ages first. A round leaves a place open only when the controls who could fill
        # it offered another of their stays, so rounds repeat until none is filled.
        gaps = [0, *(side * gap for gap in range(1, settings.age_caliper + 1) for side in (1, -1))]
        for gap in gaps:
            db.set(age_gap=gap)
            while db.value(f"INSERT INTO pairs {query('cohort/pairs')}"):
                pass
        tables = ["cohort"]
        if design.draw == 0:
            steps = [(number, *step) for number, step in enumerate(_steps(settings, design))]
            columns = {"step": "INTEGER", "reason": "VARCHAR", "applies": "BOOLEAN"}
            db.constant("steps", columns, steps)
            tables += ["exclusions", "attrition", "balance"]
        labels = f"{literal(design.protocol)} AS protocol, {literal(design.variant)} AS variant"
        for table in tables:
            db.make(f"cohort/{table}")
            db.write(f"SELECT {labels}, * FROM {table}", out / f"{table}.parquet")


def _steps(settings: CohortSettings, design: Design) -> list[tuple[str, bool]]:
    """Each step's reason and whether the job has it, in the order of candidates.sql's numbers."""
    ages = f"Younger than {settings.min_age}"
    if settings.max_age is not None:
        ages += f" or older than {settings.max_age}"
    earlier = settings.min_earlier_visits
    related = "related" in settings.code_lists() and design.protocol == "holdout"
    return [
        ("All patients", True),
        ("No hospital stay to take as the index", True),
        ("No code of the control group", settings.controls is not None),
        (f"{ages} at the index stay, or age unknown", True),
        (f"Sex other than {settings.sex}", settings.sex is not None),
        ("Outside the job's include rule", settings.include is not None),
        ("Within the job's exclude rule", settings.exclude is not None),
        ("Has a related diagnosis, so cannot be a control", related),
        (
            f"Fewer than {earlier} earlier stays" if earlier > 1 else "No earlier stay",
            earlier > 0 or settings.window == "before_index",
        ),
        (
            f"Fewer than {settings.min_codes} diagnoses left after hiding"
            if settings.min_codes > 1
            else "No diagnosis left after hiding",
            True,
        ),
        (f"Beyond the cap of {settings.max_cases or 0:,} cases", settings.max_cases is not None),
        ("Not matched", True),
    ]


def write_histories(
    out: Path,
    dataset: Schema,
    bucket: int,
    definition: Path,
    cohort: Path,
    design: Design,
    seed: int,
) -> None:
    """Write one bucket's `features`: the only codes that any model sees of the cohort."""
    with session(out, task=True) as db:
        _open_bucket(db, dataset, bucket, definition, design.protocol, among=cohort)
        db.set(seed=f"{seed}:{design.draw}:")
        db.make("cohort/coded")
        db.write(query("cohort/features"), out / "features.parquet")


def write_corpus(out: Path, dataset: Schema, bucket: int, definition: Path, seed: int) -> None:
    """Write one bucket's `corpus`: the histories that embeddings may learn from."""
    with session(out, task=True) as db:
        _open_bucket(db, dataset, bucket, definition, "holdout")
        db.set(seed=f"{seed}:corpus:")
        db.make("cohort/coded", "cohort/marks")
        db.write(query("cohort/corpus"), out / "corpus.parquet")


def _open_bucket(
    db: Session,
    dataset: Schema,
    bucket: int,
    definition: Path,
    protocol: Protocol,
    among: Path | None = None,
) -> None:
    if among:
        db.view("cohort", [among])
    db.attach_bucket(
        dataset, bucket, "subject_id IN (SELECT subject_id FROM cohort)" if among else "true"
    )
    for table in ("code_lists", "selected"):
        db.view(table, [definition / f"{table}.parquet"])
    db.set(bar_related=protocol == "holdout")
    db.make("cohort/code_roles", "cohort/timeline")
