"""How a model reads a new dataset's codes: as they are, through a mapping, or not at all."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from nosomap.cohort.settings import CodeRange, CohortSettings
from nosomap.errors import NosomapError
from nosomap.privacy import SMALLEST_SHOWN, roughly
from nosomap.sources.equivalence_maps import EquivalenceMap
from nosomap.storage.session import query, session
from nosomap.storage.store import Schema
from nosomap.studies.diagnosis.sample import TOKEN, titled

MOST_UNKNOWN = 0.5
_NAMED = 5


def used_codes(dataset: Schema) -> pl.DataFrame:
    """Each code's token, version, code, title and number of `patients`."""
    with session() as db:
        db.view("diagnoses", dataset.files("diagnoses"))
        counted = pl.DataFrame(db.connection.sql(query("predict/patients_by_code")).pl())
    return titled(counted.select(TOKEN, "patients"), dataset.files("codes")).with_columns(TOKEN)


def within(ranges: Sequence[CodeRange], version: int, codes: Sequence[str]) -> bool:
    """Whether any of the codes lies in any of the ranges."""
    return any(
        first <= code[: len(first)] <= last
        for of, first, last in ranges
        if of == version
        for code in codes
    )


def vocabulary(
    used: pl.DataFrame,
    known: Sequence[str],
    hidden: Sequence[CodeRange],
    gem: EquivalenceMap | None,
) -> pl.DataFrame:
    """`used`, with whether each code is `hidden`, `mapped` and `known`, and its tokens `read_as`.

    A code is hidden if anything that it may mean is. Among its other meanings, the model gets
    those that it saw most often.
    """
    familiar, rank = set(known), {}
    if gem:
        prefix = f"{gem.target}:"
        rank = {t.removeprefix(prefix): at for at, t in enumerate(known) if t.startswith(prefix)}
        if not rank:
            raise NosomapError(
                f"The GEM file maps ICD-{gem.source} to ICD-{gem.target}, and the model knows no "
                f"ICD-{gem.target} code. Give the file for the other direction: one is not the "
                "mirror of the other."
            )
    rows = []
    for token, version, code in used.select("token", "icd_version", "code").iter_rows():
        is_hidden, meanings = within(hidden, version, [code]), []
        if gem and version == gem.source:
            is_hidden = is_hidden or within(hidden, gem.target, gem.targets(code))
            if token not in familiar:
                meanings = [f"{gem.target}:{target}" for target in gem.translated(code, rank)]
        read_as = meanings or [token]
        rows.append((is_hidden, bool(meanings), not familiar.isdisjoint(read_as), read_as))
    flags = dict.fromkeys(("hidden", "mapped", "known"), pl.Boolean)
    return used.hstack(pl.DataFrame(rows, {**flags, "read_as": pl.List(pl.String)}, orient="row"))


def carried_over(
    cohort: CohortSettings, used: pl.DataFrame, gem: EquivalenceMap
) -> tuple[CohortSettings, list[str]]:
    """Give each list that is written only in the model's ICD version the codes that map into it."""
    source, target = f"icd{gem.source}", f"icd{gem.target}"
    present = used.filter(icd_version=gem.source)["code"].to_list()
    lists = {}
    for role, codes in cohort.code_lists().items():
        if present and getattr(codes, source) is None and getattr(codes, target):
            ranges = codes.model_copy(update={"preset": None}).ranges()
            found = [code for code in present if within(ranges, gem.target, gem.targets(code))]
            lists[role] = codes.model_copy(update={source: found})
    notes = [
        f"cohort.{role} has no {source} list, so it took every code that may map into its "
        f"{target} list. That can widen it: give the job its own {source} list."
        for role in lists
    ]
    return cohort.model_copy(update=lists), notes


def unknown_codes(codes: pl.DataFrame) -> pl.DataFrame:
    unknown = codes.filter(hidden=False, known=False)
    return unknown.select("icd_version", "code", "title", "patients", "mapped").sort(
        "patients", "icd_version", "code", descending=[True, False, False]
    )


def coverage(codes: pl.DataFrame, known: Sequence[str], dataset: Schema) -> Iterator[str]:
    """How many of the diagnoses the model can read. Too few are refused."""
    visible, unknown = codes.filter(hidden=False), unknown_codes(codes)
    total = max(int(visible["patients"].sum()), 1)
    share = int(unknown["patients"].sum()) / total
    mapped = int(visible.filter("mapped")["patients"].sum()) / total
    versions = {int(token.partition(":")[0]) for token in known}
    foreign = set(unknown.filter(mapped=False)["icd_version"]) - versions
    fix = ""
    if foreign and not mapped:
        fix = (
            f" The model knows no ICD-{min(foreign)} code. Give the general equivalence mappings "
            f"from ICD-{min(foreign)} with --gem FILE."
        )
    if share > MOST_UNKNOWN:
        raise NosomapError(
            f"The model does not know {math.ceil(100 * share)}% of the diagnoses in "
            f"'{dataset.name}', and can do without at most {MOST_UNKNOWN:.0%}."
            + (fix or " Train it on records that are coded like these.")
        )
    if mapped:
        yield (
            f"{_percent(mapped)} of the diagnoses were mapped from the other ICD version. "
            "Most mappings are approximate."
        )
    if unknown.is_empty():
        yield "The model knows every code."
        return
    common = unknown.filter(pl.col("patients") >= SMALLEST_SHOWN).head(_NAMED)
    named = ", ".join(
        f"ICD-{row['icd_version']} {row['code']} ({roughly(row['patients'])} patients)"
        for row in common.iter_rows(named=True)
    )
    yield (
        f"{_percent(share)} of the diagnoses have codes that the model does not know."
        + (f" The commonest: {named}." if named else "")
        + fix
    )


def _percent(share: float) -> str:
    return "Under 1%" if share < 0.01 else f"{share:.0%}"
