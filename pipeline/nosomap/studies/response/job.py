"""The job file of the response study."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nosomap.settings import Distinct, OneOrMore, Protocol, Settings, with_holdout
from nosomap.studies.omics.job import OmicsJob

Model = Literal["bayes_net", "svm", "forest", "logistic", "majority"]
Edge = Annotated[list[str], Field(min_length=2, max_length=2)]

# With fewer, no p-value could reach 0.05.
FEWEST_PERMUTATIONS = 19
_LONG_REPLICATES = 200  # A permutation's fit, of one model, takes a third as long as one of them.


def _spelled(value: Any) -> Any:
    """A class is text, also where TOML has read it as a number or a truth value."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


class SelectionSettings(Settings):
    components: int = Field(2, ge=1, le=20)
    top: int = Field(1_000, ge=1, le=10**7)
    threshold: float = Field(0, ge=0)


class BiclusterSettings(Settings):
    max_layers: int = Field(10, ge=0, le=50)
    variance: float = Field(0.75, ge=0, le=1)
    max_representatives: int = Field(12, ge=1, le=200)


class NetworkSettings(Settings):
    structure: Literal["connected", "free", "naive", "tree", "given"] = "connected"
    scoring: Literal["bdeu", "bds"] = "bdeu"
    prior_size: float = Field(10, gt=0, le=10**6)
    max_parents: int = Field(2, ge=1, le=6)
    edge_cost: float | None = Field(None, ge=0)
    bins: int = Field(3, ge=2, le=10)
    required: list[Edge] = []
    forbidden: list[Edge] = []


class EvaluationSettings(Settings):
    repeats: int = Field(500, ge=1, le=10_000)
    test_fraction: float = Field(0.3, ge=0.05, le=0.5)
    resampling: Literal["bootstrap", "split"] = "bootstrap"
    models: Annotated[list[Model], OneOrMore, Distinct, Field(min_length=1)] = [
        "bayes_net",
        "svm",
        "forest",
        "logistic",
        "majority",
    ]
    protocols: Annotated[list[Protocol], OneOrMore, Distinct] = ["holdout"]
    trees: int = Field(500, ge=1, le=10_000)
    permutations: int = Field(199, ge=0, le=100_000)
    permutation_repeats: int = Field(20, ge=1, le=1_000)
    strata: Annotated[list[str], OneOrMore, Distinct] | None = None

    @property
    def is_long(self) -> bool:
        """Whether the fits, which are many small NumPy calls, repay the start of processes."""
        return self.repeats + self.permutations * self.permutation_repeats / 3 >= _LONG_REPLICATES

    @field_validator("permutations")
    @classmethod
    def _can_reach_the_level(cls, count: int) -> int:
        if 0 < count < FEWEST_PERMUTATIONS:
            raise ValueError(
                f"{count} permutations cannot give a p-value of 0.05. "
                f"Give {FEWEST_PERMUTATIONS} or more, or 0 to skip the test."
            )
        return count


class EnrichmentSettings(Settings):
    ontology: str | None = None
    annotations: str | None = None
    gene_sets: Annotated[list[str], OneOrMore, Distinct] = []
    genes: str | None = None
    min_size: int = Field(5, ge=1)
    max_size: int = Field(1_000, ge=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.ontology is None) != (self.annotations is None):
            raise ValueError("Give both ontology and annotations, or GMT files as gene_sets.")
        if self.min_size > self.max_size:
            raise ValueError("min_size is above max_size. Lower it.")
        return self

    @property
    def files(self) -> list[str]:
        return [file for file in (self.ontology, self.annotations) if file] + self.gene_sets


class ResponseJob(OmicsJob):
    study: Literal["response"]
    positive: Annotated[list[Annotated[str, BeforeValidator(_spelled)]], OneOrMore, Distinct] = []
    independent: bool = False
    selection: SelectionSettings = SelectionSettings()
    biclusters: BiclusterSettings = BiclusterSettings()
    network: NetworkSettings = NetworkSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    enrichment: EnrichmentSettings = EnrichmentSettings()

    @property
    def protocols(self) -> list[Protocol]:
        return with_holdout(self.evaluation.protocols)

    @property
    def input_files(self) -> list[str]:
        return self.enrichment.files
