"""The keys that both omics studies take."""

from typing import Annotated, Literal

from pydantic import Field

from nosomap.settings import Distinct, Job, OneOrMore, Settings


class PreparationSettings(Settings):
    log: Literal["auto", True, False] = "auto"
    missing: Literal["mean", "median"] = "mean"
    max_missing: float = Field(0.2, ge=0, lt=1)
    scale: bool = True
    genes: bool = False


class OmicsJob(Job):
    content = "omics"

    label: str
    covariates: Annotated[list[str], OneOrMore, Distinct, Field(max_length=100)] = []
    where: str | None = None
    group: str | None = None
    preparation: PreparationSettings = PreparationSettings()
