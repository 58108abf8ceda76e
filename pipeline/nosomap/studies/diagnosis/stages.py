"""The diagnosis study, from matched cohorts to its tables."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nosomap.cohort.build import Design, write_corpus, write_histories
from nosomap.methods.slot_classifier import DIMENSIONS
from nosomap.runs.runner import Runner, Stage
from nosomap.settings import OwnModel
from nosomap.storage.files import digest
from nosomap.storage.store import Schema
from nosomap.studies.diagnosis.code_map import map_codes
from nosomap.studies.diagnosis.cohort_stages import Cohorts
from nosomap.studies.diagnosis.embedding import embed, has_outsiders
from nosomap.studies.diagnosis.final import fit_final
from nosomap.studies.diagnosis.fitting import NETWORKS, fit_and_test
from nosomap.studies.diagnosis.job import DiagnosisJob
from nosomap.studies.diagnosis.sample import Sample, Split
from nosomap.studies.diagnosis.summary import summarise
from nosomap.studies.stored_model import model_details


def evaluate(
    run: Runner, job: DiagnosisJob, dataset: Schema, cohorts: Cohorts
) -> tuple[dict[str, list[Path]], dict[str, Any]]:
    """Run every stage after matching. Returns the files of each table, and the model's place."""
    features, samples = _features(run, job, dataset, cohorts)
    corpus = _corpus(run, job, dataset, cohorts)
    fits = _plan(job, samples, corpus)
    final = replace(fits[0], split=Split(0, 0, job.seed))
    embedding = _embedding(run, job, features, corpus, [*fits, final])
    stored = run.start(
        "final",
        {"embedding": embedding.key, "of": [final.name, final.embedding]},
        fit_final,
        {"all": (final.sample, final.split, final.model, final.vectors(embedding))},
        accelerated=True,
    )
    # The map shows the first model's embedding, on the headline cohort.
    mapped = [(fit, embedding.file(fit.embedding, "embeddings")) for fit in fits if fit.dimensions]
    code_map = run.start(
        "map",
        {
            "embedding": embedding.key,
            "of": [fits[0].embedding, *(f.embedding for f, _ in mapped[:1])],
        },
        map_codes,
        {"all": (fits[0].sample, mapped[0][1] if mapped else None, dataset.files("codes"))},
    )
    models = _models(run, job, cohorts, embedding, fits)
    summary = run.stage(
        "summary",
        {"models": models.key, "fits": sorted(models.parts), "order": job.evaluation.models},
        summarise,
        {
            "all": (
                *(models.files(table) for table in ("predictions", "repeats", "branches")),
                *(dataset.files("codes"), job.evaluation),
            )
        },
    )
    first_draws = [sample for design, sample in samples.items() if design.draw == 0]
    tables = {
        "features": [file for sample in first_draws for file in sample.features],
        "embeddings": [file for _, file in mapped[:1]],
        "code_scores": code_map().files("code_scores"),
        **{table: models.files(table) for table in ("predictions", "repeats")},
        **{t: summary.files(t) for t in ("metrics", "comparisons", "curves", "branches")},
    }
    return {table: files for table, files in tables.items() if files}, model_details(stored())


@dataclass(frozen=True)
class _Fit:
    """One model on one split, and the embedding that it needs."""

    sample: Sample
    split: Split
    model: str
    own: OwnModel | None
    dimensions: int | None
    learns_from_split: bool

    @property
    def name(self) -> str:
        # A user's name for a model is no name for a file.
        model = digest([self.model, self.own.description]) if self.own else self.model
        return f"{self.sample.design.name}-{self.split.name}-{model}"

    @property
    def embedding(self) -> str:
        own = f"-{self.split.name}" if self.learns_from_split else ""
        return f"{self.sample.design.name}{own}-{self.dimensions}d"

    def vectors(self, embedding: Stage) -> Path | None:
        return embedding.file(self.embedding, "embeddings") if self.dimensions else None


def _features(
    run: Runner, job: DiagnosisJob, dataset: Schema, cohorts: Cohorts
) -> tuple[Stage, dict[Design, Sample]]:
    members = {design: cohorts.matching.file(design.name, "cohort") for design in cohorts.designs}
    stage = run.stage(
        "features",
        {"matching": cohorts.matching.key},
        write_histories,
        {
            f"{design.name}-bucket{bucket}": (
                *(dataset, bucket, cohorts.definition_folder, cohort, design, job.seed),
            )
            for design, cohort in members.items()
            for bucket in range(dataset.details["buckets"])
        },
    )
    return stage, {
        design: Sample(design, cohort, stage.files("features", f"{design.name}-"))
        for design, cohort in members.items()
    }


def _dimensions(job: DiagnosisJob, model: str) -> int | None:
    if model == "boosted":
        return job.embedding.dimensions
    return DIMENSIONS if model in ("tree", *NETWORKS) else None


def _corpus(run: Runner, job: DiagnosisJob, dataset: Schema, cohorts: Cohorts) -> Stage:
    needed = any(_dimensions(job, model) for model in job.evaluation.models)
    return run.stage(
        "corpus",
        {"definition": cohorts.definition.key, "seed": job.seed},
        write_corpus,
        {
            f"bucket{bucket}": (dataset, bucket, cohorts.definition_folder, job.seed)
            for bucket in range(dataset.details["buckets"] if needed else 0)
        },
    )


def _plan(job: DiagnosisJob, samples: dict[Design, Sample], corpus: Stage) -> list[_Fit]:
    evaluation, fits = job.evaluation, []
    for design, sample in samples.items():
        holdout = design.protocol == "holdout"
        # With few patients outside the cohort, each split's training patients must help.
        per_split = holdout and not has_outsiders(sample, corpus.files("corpus"))
        fits += [
            _Fit(sample, split, model, job.own(model), _dimensions(job, model), per_split)
            for model in evaluation.models
            for repeat in (range(evaluation.repeats) if holdout else [design.draw])
            for split in [Split(repeat, evaluation.test_fraction, job.seed)]
        ]
    return fits


def _embedding(
    run: Runner, job: DiagnosisJob, features: Stage, corpus: Stage, fits: list[_Fit]
) -> Stage:
    return run.stage(
        "embedding",
        {
            "features": features.key,
            "corpus": corpus.key,
            "embedding": job.embedding.model_dump(),
            "evaluation": job.evaluation.model_dump(include={"test_fraction"}),
        },
        embed,
        {
            fit.embedding: (
                *(fit.sample, fit.split if fit.learns_from_split else None, corpus.files("corpus")),
                *(job.embedding.model_copy(update={"dimensions": fit.dimensions}), job.seed),
            )
            for fit in fits
            if fit.dimensions
        },
    )


def _models(
    run: Runner, job: DiagnosisJob, cohorts: Cohorts, embedding: Stage, fits: list[_Fit]
) -> Stage:
    return run.stage(
        "models",
        {
            "embedding": embedding.key,
            "evaluation": job.evaluation.model_dump(include={"prevalence"}),
        },
        fit_and_test,
        {
            fit.name: (
                *(fit.sample, fit.split, fit.model, fit.own, fit.vectors(embedding)),
                job.evaluation.prevalence or cohorts.sizes[fit.sample.design].prevalence,
            )
            for fit in fits
        },
        accelerated=True,
    )
