"""What every table of a job file is built from."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

Protocol = Literal["holdout", "as_published"]


def with_holdout(asked: list[Protocol]) -> list[Protocol]:
    """`holdout` always runs, and comes first, since it is the only headline."""
    return list(dict.fromkeys(["holdout", *asked]))


class Settings(BaseModel):
    """A table of a job file: no unknown key, and no value of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class OwnModel:
    """A user's unfitted classifier. Only its `description` is ever stored."""

    template: Any
    description: str


def _not_from_a_file(value: Any) -> None:
    if value is not None:
        raise ValueError("Classifiers are passed from Python: workspace.run(job, models={...}).")


def _described(models: dict[str, OwnModel] | None) -> dict[str, str] | None:
    return {name: model.description for name, model in models.items()} if models else None


class Job(Settings):
    content: ClassVar[str]  # of the datasets that the study reads

    study: str
    data: str
    seed: int = Field(0, ge=0, lt=2**31)
    own_models: Annotated[
        dict[str, OwnModel] | None, BeforeValidator(_not_from_a_file), PlainSerializer(_described)
    ] = None

    def own(self, model: str) -> OwnModel | None:
        return (self.own_models or {}).get(model)

    @property
    def input_files(self) -> list[str]:
        """The files outside the workspace that the job names."""
        return []

    @property
    def sql_words(self) -> set[str]:
        """Those of the job's own queries, which may name other schemas."""
        return set()


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_as_list)
Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
