"""Reads a job from TOML, and says plainly what is wrong with one."""

import copy
import tomllib
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from nosomap.errors import NosomapError, suggest
from nosomap.settings import Job

MAX_BYTES = 1_000_000
STUDIES = ("diagnosis", "audit", "response")


def read_job(
    job: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Job:
    """`job` is a TOML file or its tables. `overrides` has dotted keys."""
    tables = copy.deepcopy(dict(job)) if isinstance(job, Mapping) else _read(Path(job).expanduser())
    for key, value in (overrides or {}).items():
        _override(tables, key, value)
    study = tables.get("study")
    if not isinstance(study, str) or study not in STUDIES:
        found = "names no study" if study is None else f"names an unknown study, {study!r}"
        raise NosomapError(f"The job {found}. {suggest(str(study), STUDIES)}")
    schema: type[Job] = getattr(
        import_module(f"nosomap.studies.{study}.job"), f"{study.title()}Job"
    )
    try:
        return schema.model_validate(tables)
    except ValidationError as error:
        faults = [_explain(study, schema, fault) for fault in error.errors()[:5]]
        raise NosomapError("The job is not valid.\n  " + "\n  ".join(faults)) from error


def parse_override(text: str) -> tuple[str, Any]:
    """Read `key=value`, where the value is TOML or else text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise NosomapError(f"--set {text} needs the form key=value: evaluation.repeats=3.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


def _read(path: Path) -> dict[str, Any]:
    if not path.exists() or path.is_dir():
        raise NosomapError(
            f"There is no job file {path}. Make one with: nosomap init diagnosis > job.toml"
        )
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise NosomapError(f"{path} is over {MAX_BYTES:,} bytes, so it is no job file.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise NosomapError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise NosomapError(
            f'{path} is not valid TOML: {error}. Text and codes go in straight quotes: "0389".'
        ) from error


def _override(tables: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(tables.get(parent), dict):
            tables[parent] = {}
        tables = tables[parent]
    tables[last] = value


def _explain(study: str, schema: type[BaseModel], fault: Mapping[str, Any]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    given = repr(fault["input"])[:60]
    if fault["type"] == "extra_forbidden":
        keys = list(_keys(schema))
        table, _, name = key.rpartition(".")
        if elsewhere := [known for known in keys if known.rpartition(".")[2] == name]:
            return f"'{key}' is no key of a job. Did you mean '{elsewhere[0]}'?"
        siblings = [known for known in keys if known.rpartition(".")[0] == table]
        return f"'{key}' is no key of a job. {suggest(key, siblings)}"
    if fault["type"] == "missing":
        return f"{key} is missing. See an example with: nosomap init {study}"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "string_type":
        return f"{key} has {given}, and takes text. Put it in quotes."
    if fault["type"] == "model_type":
        return f"{key} is {given}, and should be a table: [{key}]."
    return f"{key} has {given}. {fault['msg'].replace('Input should', 'It should')}."


def _keys(schema: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in schema.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys(kind, f"{prefix}{name}.")
