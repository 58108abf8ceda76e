"""What every table of a job file is built from."""

from typing import Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

Protocol = Literal["holdout", "as_published"]


class Settings(BaseModel):
    """A table of a job file: no unknown key, and no value of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Job(Settings):
    study: str
    data: str
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def input_files(self) -> list[str]:
        """The files outside the workspace that the job names."""
        return []


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_as_list)
Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
