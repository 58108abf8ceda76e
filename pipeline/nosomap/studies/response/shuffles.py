"""Asks whether the headline model does better on the real labels than on shuffled ones."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nosomap.evaluation.delong import auc
from nosomap.evaluation.permutation import StoppingRule, Verdict
from nosomap.runs.runner import Runner
from nosomap.storage.frames import read
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.response.splitting import Split, by_sample, checked_already, refit

_FITS_PER_TASK = 40
_FIRST_ROUND = 24


def permutation_test(
    run: Runner, inputs: Mapping[str, Any], matrix: Matrix, design: Design, recipe: Recipe
) -> tuple[Verdict, list[Path]]:
    """Run rounds of permutations until the rule stops. Permutation 0 has the real labels."""
    settings = recipe.job.evaluation
    rule, files, start = StoppingRule(settings.permutations), [], 0
    inputs = {**inputs, "model": recipe.models[0], "repeats": settings.permutation_repeats}
    size = max(_FITS_PER_TASK // settings.permutation_repeats, 1)
    for number, stop in enumerate(_round_ends(rule), 1):
        batches = [range(at, min(at + size, stop + 1)) for at in range(start, stop + 1, size)]
        parts = {f"{b.start}-{b.stop}": (matrix, design, recipe, b) for b in batches}
        name = f"shuffles{number}"
        stage = run.stage(name, inputs, run_permutations, parts, holds_gil=settings.is_long)
        files += stage.files("permutations")
        observed, *permuted = read(files)["auc"]
        if verdict := rule.verdict(observed, permuted):
            return verdict, files
        start = stop + 1
    raise AssertionError("The rule stops at its last permutation.")


def _round_ends(rule: StoppingRule) -> Iterator[int]:
    end = 0
    while end < rule.most:
        limit = rule.half_way if end < rule.half_way else rule.most
        doubled = max(2 * end, _FIRST_ROUND)
        end = limit if doubled > 0.8 * limit else doubled
        yield end


def run_permutations(
    out: Path, matrix: Matrix, design: Design, recipe: Recipe, numbers: range
) -> None:
    X = by_sample(matrix)
    aucs = [mean_auc(X, design, recipe, number) for number in numbers]
    pl.DataFrame({"permutation": numbers, "auc": aucs}).write_parquet(out / "permutations.parquet")


def mean_auc(X: Any, design: Design, recipe: Recipe, permutation: int) -> float:
    """The test's statistic: the whole pipeline's mean over the first replicates."""
    job, headline, aucs = recipe.job, recipe.models[0], []
    if permutation:
        design = design.permuted(np.random.default_rng([job.seed, permutation, 2]))
    with checked_already():
        for repeat in range(job.evaluation.permutation_repeats):
            split = Split.of(design, job, repeat)
            model, test = refit(X, design, recipe, [headline], split)
            aucs.append(auc(design.is_case[split.test], model.panel_.probabilities(test)[headline]))
    return float(np.mean(aucs))
