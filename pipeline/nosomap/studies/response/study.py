"""The response study, from a dataset to its tables."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from nosomap.runs.runner import Runner, Stage, Started
from nosomap.storage.store import Schema
from nosomap.studies.conduct import Findings, checksums
from nosomap.studies.omics.samples import Samples, choose_samples
from nosomap.studies.omics.values import Matrix, describe, read_matrix
from nosomap.studies.response.checks import check_values
from nosomap.studies.response.design import Design, cautions, design_of
from nosomap.studies.response.final import fit_final
from nosomap.studies.response.gene_sets import enrich, read_libraries
from nosomap.studies.response.job import ResponseJob
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.response.replicates import run_replicates
from nosomap.studies.response.shuffles import permutation_test
from nosomap.studies.response.summary import READS, READS_OF_WHOLE_FIT, summarise
from nosomap.studies.response.whole_fit import fit_everyone
from nosomap.studies.stored_model import model_details

REPLICATES_PER_TASK = 20
_OF_A_FIT = {
    *("seed", "label", "positive", "group", "covariates"),
    *("preparation", "selection", "biclusters", "network"),
}


def check(job: ResponseJob, dataset: Schema) -> tuple[Samples, Design, Recipe]:
    samples = choose_samples(dataset, job)
    design = design_of(samples, job)
    recipe = Recipe(job, design.label)
    recipe.check_edges(design)
    return samples, design, recipe


def investigate(run: Runner, job: ResponseJob, dataset: Schema) -> Findings:
    sums = checksums(job, run.execution)
    samples, design, recipe = check(job, dataset)
    libraries, go_notes = read_libraries(dataset, job.enrichment, run.execution.locate)

    matrix = read_matrix(run, dataset, samples, job.preparation)
    recipe = replace(recipe, genes=matrix.genes() if job.preparation.genes else None)
    recipes = {protocol: replace(recipe, protocol=protocol) for protocol in job.protocols}
    inputs = {"matrix": matrix.key, **job.model_dump(mode="json", include=_OF_A_FIT)}
    checks = run.start("checks", inputs, check_values, {"all": (matrix, design, recipe)})
    whole = run.stage(
        "fit", inputs, fit_everyone, {name: (matrix, design, r) for name, r in recipes.items()}
    )
    enrichment = run.start(
        "enrichment",
        {"fit": whole.key, "files": list(sums.values()), "enrichment": job.enrichment.model_dump()},
        enrich,
        {
            name: (
                libraries,
                job.enrichment,
                *(whole.file(name, t) for t in ("bicluster_features", "genes")),
            )
            for name in recipes
        },
    )

    inputs["evaluation"] = job.evaluation.model_dump(
        include={"test_fraction", "resampling", "trees"}
    )
    replicating = _replicates(run, inputs, matrix, design, list(recipes.values()), whole)
    final = run.start(
        "final",
        {**inputs, "model": recipe.models[0]},
        fit_final,
        {"all": (matrix, design, recipe, samples.labels)},
    )
    replicates = replicating()
    summary = run.start(
        "summary",
        {"replicates": replicates.key, "repeats": job.evaluation.repeats},
        summarise,
        {name: (r, _summary_files(name, replicates, whole)) for name, r in recipes.items()},
    )
    verdict, permutations = None, list[Path]()
    if job.evaluation.permutations and recipe.models[0] != "majority":
        inputs["strata"] = design.stratified_by
        verdict, permutations = permutation_test(run, inputs, matrix, design, recipe)

    written = {
        checks(): ("feature_checks", "sample_checks"),
        whole: ("biclusters", "bicluster_features", "bicluster_samples", "network"),
        enrichment(): ("enrichment",),
        replicates: ("predictions", "repeats", "replicates"),
        summary(): ("metrics", "comparisons", "curves", "genes", "representatives", "edges"),
    }
    tables = {table: stage.files(table) for stage, names in written.items() for table in names}
    details = {
        "label": design.label,
        "classes": design.classes,
        "covariates": list(design.covariates),
        "strata": design.stratified_by,
        "people": len(set(design.groups)),
        "preparation": describe(matrix, job.preparation),
        "permutation_test": asdict(verdict) if verdict else None,
        **model_details(final()),
    }
    notes = [*samples.notes, *cautions(design, job), *go_notes]
    return Findings(tables | {"permutations": permutations}, notes, details)


def _replicates(
    run: Runner,
    inputs: dict[str, Any],
    matrix: Matrix,
    design: Design,
    recipes: list[Recipe],
    whole: Stage,
) -> Started:
    total = recipes[0].job.evaluation.repeats
    starts = range(0, total, REPLICATES_PER_TASK)
    return run.start(
        "replicates",
        {
            **inputs,
            "models": recipes[0].models,
            **recipes[0].job.model_dump(include={"own_models"}),
        },
        run_replicates,
        {
            f"{recipe.protocol}-{batch.start}-{batch.stop}": (
                *(matrix, design, recipe, batch),
                *(whole.file(recipe.protocol, table) for table in ("loadings", "scores")),
            )
            for recipe in recipes
            for batch in (range(at, min(at + REPLICATES_PER_TASK, total)) for at in starts)
        },
        holds_gil=recipes[0].job.evaluation.is_long,
    )


def _summary_files(protocol: str, replicates: Stage, whole: Stage) -> dict[str, list[Path]]:
    return {table: replicates.files(table, protocol) for table in READS} | {
        table: whole.files(table, protocol) for table in READS_OF_WHOLE_FIT
    }
