"""Fits one model to one split's training patients, and scores its test patients."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from nosomap.evaluation.metrics import measure, resample_groups
from nosomap.methods.baselines import BagOfCodesClassifier, CountClassifier
from nosomap.methods.code_classifier import CodeClassifier
from nosomap.methods.code_lists import CodeLists
from nosomap.methods.diagnosis_classifier import DiagnosisClassifier
from nosomap.methods.own_classifier import OwnCodeClassifier
from nosomap.methods.slot_classifier import INPUTS, SlotClassifier
from nosomap.privacy import SMALLEST_SHOWN
from nosomap.settings import OwnModel
from nosomap.studies.diagnosis.embedding import stored_embedder
from nosomap.studies.diagnosis.sample import Sample, Split

NETWORKS = {"mlp_80_10": (80, 10), "mlp_160_40": (160, 40), "mlp_80_20_10": (80, 20, 10)}
_BRANCH = {"token": pl.String, "to_cases": pl.Boolean, "patients": pl.Int64}


def fit_and_test(
    out: Path,
    sample: Sample,
    split: Split,
    model: str,
    own: OwnModel | None,
    embedding: Path | None,
    prevalence: float,
) -> None:
    """Write `predictions`, their metrics as `repeats`, and a tree's `branches`."""
    design, patients = sample.design, sample.patients()
    is_test = split.test_rows(design, patients)
    train, test = patients.filter(~is_test), patients.filter(is_test)
    train_codes, test_codes = CodeLists.of(train["codes"]), CodeLists.of(test["codes"])
    weights = resample_groups(test["matched_set"].to_numpy(), split.model_seed)
    published = design.protocol == "as_published"
    threshold = 0.5 if published else threshold_at(design.ratio)

    tables: dict[str, list[pl.DataFrame]] = {"predictions": [], "repeats": [], "branches": []}
    everyone = patients["codes"] if published else None
    for features, classifier in classifiers(model, embedding, everyone, own).items():
        classifier.set_params(random_state=split.model_seed)
        classifier.fit(train_codes, train["is_case"], groups=train["matched_set"])
        probability = classifier.predict_proba(test_codes)[:, 1]
        measured = measure(test["is_case"].to_numpy(), probability, weights, threshold, prevalence)
        found = {
            "predictions": test.drop("codes").with_columns(
                probability=probability, called=probability > threshold
            ),
            "repeats": pl.DataFrame(
                [{"metric": name, **asdict(m)} for name, m in measured.items()]
            ),
        }
        if isinstance(classifier, SlotClassifier) and model == "tree":
            sides = list(classifier.branches(train_codes, train["is_case"], SMALLEST_SHOWN))
            found["branches"] = pl.DataFrame(sides, schema=_BRANCH, orient="row")
        labels = {
            "protocol": design.protocol,
            "variant": design.variant,
            "features": features,
            "model": model,
            "repeat": split.repeat,
        }
        for table, frame in found.items():
            columns = (pl.lit(value).alias(name) for name, value in labels.items())
            tables[table].append(frame.select(*columns, pl.all()))
    for table, frames in tables.items():
        if frames:
            pl.concat(frames).fill_nan(None).write_parquet(out / f"{table}.parquet")


def threshold_at(ratio: int) -> float:
    """A patient is called a case when more likely one than the average training patient is."""
    return 1 / (1 + ratio)


def classifiers(
    model: str, embedding: Path | None, everyone: pl.Series | None, own: OwnModel | None = None
) -> dict[str, CodeClassifier]:
    """The model on each of its inputs. The paper fits its density to `everyone`."""
    if own:
        return {"codes": OwnCodeClassifier(model, own.template)}
    if embedding is None:
        return (
            {"count": CountClassifier()} if model == "count" else {"codes": BagOfCodesClassifier()}
        )
    embedder = stored_embedder(embedding)
    if model == "boosted":
        return {"embedding+kde": DiagnosisClassifier(embedder)}
    hidden, min_leaf = NETWORKS.get(model, ()), 20 if everyone is None else 1
    return {
        inputs: SlotClassifier(embedder, inputs, hidden, min_leaf=min_leaf, density_of=everyone)
        for inputs in INPUTS
    }
