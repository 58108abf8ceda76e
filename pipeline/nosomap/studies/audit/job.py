"""The job file of the audit study."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nosomap.settings import Distinct, OneOrMore, Protocol, Settings, with_holdout
from nosomap.studies.omics.job import OmicsJob

Model = Literal["svm", "forest", "extra_trees", "mlp"]


class FilterSettings(Settings):
    """The SNP filters apply to genotypes, and with `snp = true` to any matrix."""

    snp: bool | None = None
    annotated: bool = True
    hardy_weinberg: float = Field(1e-10, ge=0, lt=1)
    fdr: float = Field(0.01, gt=0, le=1)
    ld: float = Field(0.25, gt=0, le=1)
    ld_window: int = Field(50, ge=1, le=2_000)
    nsva: float = Field(1.0, gt=0, le=1)


class MapSettings(Settings):
    grid: list[Annotated[int, Field(ge=2, le=100)]] = Field([20, 20], min_length=2, max_length=2)
    topology: Literal["rectangular", "hexagonal"] = "rectangular"
    epochs: int = Field(30, ge=1, le=10_000)
    full_epochs: int = Field(2, ge=1, le=10_000)


class SubtypeSettings(Settings):
    method: Literal["hdbscan", "dbscan", "optics"] = "hdbscan"
    min_samples: int = Field(5, ge=2, le=1_000)
    radius: float | None = Field(None, gt=0, le=1.42)

    @model_validator(mode="after")
    def _radius_is_used(self) -> Self:
        if self.radius is not None and self.method != "dbscan":
            raise ValueError("Only DBSCAN takes a radius. Add method = 'dbscan'.")
        return self


class SelfTestSettings(Settings):
    flips: float = Field(0.1, gt=0, le=0.4)
    repeats: int = Field(10, ge=0, le=1_000)


class EvaluationSettings(Settings):
    repeats: int = Field(5, ge=1, le=1_000)
    test_fraction: float = Field(0.2, ge=0.05, le=0.5)
    models: Annotated[list[Model], OneOrMore, Distinct, Field(min_length=1)] = ["svm"]
    percentages: Annotated[
        list[Annotated[int, Field(ge=1, le=100)]], OneOrMore, Distinct, Field(min_length=1)
    ] = list(range(10, 101, 10))
    protocols: Annotated[list[Protocol], OneOrMore, Distinct] = ["holdout"]


class AuditJob(OmicsJob):
    study: Literal["audit"]
    control: str | None = None
    rule: Literal["mixture", "subtypes"] = "mixture"
    filters: FilterSettings = FilterSettings()
    map: MapSettings = MapSettings()
    subtypes: SubtypeSettings = SubtypeSettings()
    self_test: SelfTestSettings = SelfTestSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @property
    def protocols(self) -> list[Protocol]:
        return with_holdout(self.evaluation.protocols)
