"""The job file of the diagnosis study."""

import re
from typing import Annotated, Literal

from pydantic import Field

from nosomap.cohort.settings import CohortSettings, MatchKey, Window
from nosomap.settings import Distinct, Job, OneOrMore, Protocol, Settings, with_holdout

Model = Literal["boosted", "logistic", "count", "tree", "mlp_80_10", "mlp_160_40", "mlp_80_20_10"]


class EvaluationSettings(Settings):
    repeats: int = Field(10, ge=1, le=1_000)
    test_fraction: float = Field(0.2, ge=0.05, le=0.5)
    models: Annotated[list[Model], OneOrMore, Distinct, Field(min_length=1)] = [
        "boosted",
        "logistic",
        "count",
        "tree",
    ]
    protocols: Annotated[list[Protocol], OneOrMore, Distinct] = ["holdout"]
    prevalence: float | None = Field(None, gt=0, lt=1)


class EmbeddingSettings(Settings):
    dimensions: int = Field(32, ge=2, le=512)
    epochs: int | None = Field(None, ge=1, le=100)
    max_codes: int = Field(1_000_000, ge=10_000, le=100_000_000)


class PublishedSettings(Settings):
    """What takes the place of the cohort's own settings under `as_published`."""

    match: Annotated[list[MatchKey], OneOrMore, Distinct] = ["sex", "anchor_age", "month"]
    max_cases: int = Field(10_000, ge=1, le=10**9)
    window: Window = "all"


class DiagnosisJob(Job):
    content = "clinical"

    study: Literal["diagnosis"]
    cohort: CohortSettings
    evaluation: EvaluationSettings = EvaluationSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    as_published: PublishedSettings = PublishedSettings()

    @property
    def protocols(self) -> list[Protocol]:
        return with_holdout(self.evaluation.protocols)

    @property
    def sql_words(self) -> set[str]:
        return set(re.findall(r"\w+", " ".join(self.cohort.selects().values()).lower()))

    def cohort_under(self, protocol: Protocol) -> CohortSettings:
        if protocol == "holdout":
            return self.cohort
        return self.cohort.model_copy(update={**dict(self.as_published), "age_caliper": 0})
