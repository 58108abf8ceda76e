"""Writes simulated patients in MIMIC-IV's file format, with its proportions of rows."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Flags, Floats, Ints
from nosomap.sources.simulation import claim_folder, new_gzip

MAX_PATIENTS = 100_000_000

_CHUNK = 50_000
_ADMITTED = 0.613  # MIMIC-IV 3.1: 223,452 of 364,627 patients, 2.44 stays each, 11.7 codes a stay
_BIPOLAR = 0.045
_TAIL_CONDITIONS = 9_000
_CHRONIC_CONDITIONS = 6
_MAX_CODES = 39
_DAY = 86_400


def simulate_mimic(
    folder: str | Path, patients: int = 20_000, seed: int = 0, signal: float = 1.0
) -> Path:
    """Write `folder/hosp/*.csv.gz`, and return the folder.

    `signal` scales how much the other diagnoses of bipolar patients differ from everyone
    else's. At 0 they do not differ at all, so an honest model scores an AUC of 0.5.
    """
    folder = Path(folder).expanduser()
    hosp, settings = folder / "hosp", {"patients": patients, "seed": seed, "signal": signal}
    claim_folder(folder, hosp.glob("*"), settings, {"patients": (1, MAX_PATIENTS)})
    hosp.mkdir(exist_ok=True)
    with ExitStack() as stack:
        streams = {}
        for table, frame in _tables(patients, seed, signal):
            if first := table not in streams:
                streams[table] = stack.enter_context(new_gzip(hosp / f"{table}.csv.gz", level=3))
            text = frame.write_csv(include_header=first, datetime_format="%Y-%m-%d %H:%M:%S")
            streams[table].write(text.encode())
    return folder


@dataclass(frozen=True)
class _Conditions:
    """What can be diagnosed. `cumulative[is_case, theme]` is a distribution over its rows."""

    table: pl.DataFrame
    cumulative: Floats
    bipolar: Floats

    @property
    def themes(self) -> int:
        return int(self.cumulative.shape[1])

    def draw(self, rng: np.random.Generator, is_case: Flags, theme: Ints) -> Ints:
        # Distribution i is shifted to [i, i + 1], so that one search serves them all.
        count, size = 2 * self.themes, self.table.height
        stacked = (self.cumulative.reshape(count, size) + np.arange(count)[:, None]).ravel()
        points = is_case * self.themes + theme + rng.random(len(theme))
        return np.searchsorted(stacked, points, side="right") % size


def _conditions(signal: float) -> _Conditions:
    """Common conditions under their real codes, then a Zipf tail of made-up ones."""
    source = resources.files("nosomap.sources").joinpath("simulated_conditions.csv").read_bytes()
    named = pl.read_csv(source, schema_overrides={"icd9": pl.String, "icd10": pl.String})
    themes = named["theme"].unique(maintain_order=True).to_list()
    themes.remove("bipolar")
    rank = np.arange(_TAIL_CONDITIONS)
    tail = pl.DataFrame(
        {
            "icd9": [f"{600 + i % 100}{i // 100:02d}" for i in rank],
            "icd10": [f"{'HLQS'[i % 4]}{i // 4 % 100:02d}{i // 400:02d}X" for i in rank],
            "theme": [themes[i % len(themes)] for i in rank],
            "weight": 900 / (rank + 40) ** 1.1,
            "planted": (rank % len(themes) == themes.index("mind")).astype(int),
            "title": [f"Made-up {themes[i % len(themes)]} condition {i + 1}" for i in rank],
        }
    )
    table = pl.concat([named, tail], how="vertical_relaxed")
    weight, theme = table["weight"].to_numpy(), table["theme"].to_numpy()
    ordinary = weight * (theme != "bipolar")
    by_theme = np.stack([ordinary * np.where(theme == name, 25, 1) for name in themes])
    both = np.stack([by_theme, by_theme * np.exp(0.8 * signal * table["planted"].to_numpy())])
    cumulative = both.cumsum(axis=2)
    bipolar = weight - ordinary
    return _Conditions(table, cumulative / cumulative[..., -1:], bipolar / bipolar.sum())


def _tables(patients: int, seed: int, signal: float) -> Iterator[tuple[str, pl.DataFrame]]:
    conditions = _conditions(signal)
    yield (
        "d_icd_diagnoses",
        pl.concat(
            conditions.table.select(
                icd_code=f"icd{version}", icd_version=version, long_title="title"
            )
            for version in (9, 10)
        ),
    )
    next_visit = 20_000_000
    for start in range(0, patients, _CHUNK):
        rng = np.random.default_rng([seed, start])
        people = _people(rng, 10_000_000 + start, min(_CHUNK, patients - start))
        stays = _stays(rng, people, next_visit)
        next_visit += stays.height
        yield "patients", people.drop("real_year")
        yield "admissions", _admissions(rng, stays)
        yield "diagnoses_icd", _diagnoses(rng, people, stays, conditions)


def _people(rng: np.random.Generator, first_id: int, count: int) -> pl.DataFrame:
    real_year = rng.choice(np.arange(2008, 2023), count, p=np.linspace(3, 1, 15) / 30)
    age = 18 + np.round(78 * rng.beta(1.3, 1.7, count)).astype(int)
    group = pl.col("real_year") - (pl.col("real_year") - 2008) % 3
    return pl.DataFrame(
        {
            "subject_id": first_id + np.arange(count),
            "gender": rng.choice(["F", "M"], count, p=[0.53, 0.47]),
            "anchor_age": np.where(age > 89, 91, age),
            "anchor_year": rng.integers(2110, 2201, count),
            "real_year": real_year,
        }
    ).with_columns(
        anchor_year_group=pl.format("{} - {}", group, group + 2), dod=pl.lit(None, pl.Date)
    )


def _ranks(sizes: Ints) -> Ints:
    """0, 1, ... within each of consecutive groups of these sizes."""
    return np.asarray(np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes))


def _stays(rng: np.random.Generator, people: pl.DataFrame, first_id: int) -> pl.DataFrame:
    admitted = rng.random(people.height) < _ADMITTED
    admitted[0] = True
    sizes = admitted * (1 + rng.negative_binomial(0.33, 0.186, people.height))
    person = np.repeat(np.arange(people.height), sizes)
    number, real_year = _ranks(sizes), people["real_year"].to_numpy()[person]
    length = (rng.lognormal(1.0, 0.8, len(person)) * _DAY).astype(int) + 3_600
    room = np.minimum(400, (2023 - real_year) * 365 / sizes[person])
    step = length + (rng.random(len(person)) * room * _DAY).astype(int)
    before = step.cumsum() - step
    since_first = before - before[np.arange(len(person)) - number]
    offset = since_first + rng.integers(0, 365 * _DAY, people.height)[person]
    new_year = (people["anchor_year"].to_numpy()[person] - 1970).astype("datetime64[Y]")
    admittime = new_year.astype("datetime64[m]") + offset // 60
    return pl.DataFrame(
        {
            "person": person,
            "number": number,
            "of": sizes[person],
            "subject_id": people["subject_id"].to_numpy()[person],
            "hadm_id": first_id + rng.permutation(len(person)),
            "admittime": admittime.astype("datetime64[ms]"),
            "dischtime": (admittime + length // 60).astype("datetime64[ms]"),
            # The United States moved to ICD-10 in October 2015.
            "icd_version": np.where(real_year + offset / (365 * _DAY) < 2015.75, 9, 10),
        }
    )


def _admissions(rng: np.random.Generator, stays: pl.DataFrame) -> pl.DataFrame:
    def each_stay(*values: str) -> pl.Series:
        return pl.Series(values).gather(rng.integers(0, len(values), stays.height))

    def each_patient(*values: str) -> pl.Series:
        return pl.Series(values).gather(rng.integers(0, len(values), _CHUNK)[stays["person"]])

    empty = pl.lit(None, pl.String)
    return stays.select(
        "subject_id",
        "hadm_id",
        "admittime",
        "dischtime",
        deathtime=empty,
        admission_type=each_stay("EW EMER.", "EW EMER.", "URGENT", "ELECTIVE"),
        admit_provider_id=pl.lit("SIMULATED"),
        admission_location=each_stay("EMERGENCY ROOM", "PHYSICIAN REFERRAL"),
        discharge_location=each_stay("HOME", "HOME", "HOME HEALTH CARE", "REHAB"),
        insurance=each_patient("Medicare", "Medicare", "Medicaid", "Private"),
        language=pl.lit("English"),
        marital_status=each_patient("MARRIED", "MARRIED", "SINGLE", "WIDOWED"),
        race=each_patient("WHITE", "WHITE", "WHITE", "BLACK/AFRICAN AMERICAN", "ASIAN", "OTHER"),
        edregtime=empty,
        edouttime=empty,
        hospital_expire_flag=0,
    )


def _diagnoses(
    rng: np.random.Generator, people: pl.DataFrame, stays: pl.DataFrame, conditions: _Conditions
) -> pl.DataFrame:
    count, person = people.height, stays["person"].to_numpy()
    is_case = rng.random(count) < _BIPOLAR
    own_theme = rng.integers(0, conditions.themes, count)
    chronic = conditions.draw(
        rng, is_case.repeat(_CHRONIC_CONDITIONS), own_theme.repeat(_CHRONIC_CONDITIONS)
    ).reshape(count, _CHRONIC_CONDITIONS)

    # A stay's codes mix the patient's chronic conditions with new ones around one theme.
    mean = 5.3 + 0.14 * people["anchor_age"].to_numpy()[person]
    sizes = np.minimum(1 + rng.negative_binomial(4, 4 / (4 + mean)), _MAX_CODES)
    stay = np.repeat(np.arange(stays.height), sizes)
    owner = person[stay]
    stay_theme = rng.integers(0, conditions.themes, stays.height)
    condition = np.where(
        rng.random(len(stay)) < 0.25,
        chronic[owner, rng.integers(0, _CHRONIC_CONDITIONS, len(stay))],
        conditions.draw(rng, is_case[owner], stay_theme[stay]),
    )
    _, distinct = np.unique(stay * conditions.table.height + condition, return_index=True)
    distinct.sort()
    stay, condition = stay[distinct], condition[distinct]
    sizes = np.bincount(stay, minlength=stays.height)

    # Bipolar disorder takes the place of one code, from a random stay on.
    number = stays["number"].to_numpy()
    onset = (rng.random(count)[person] * stays["of"].to_numpy()).astype(int)
    recoded = (number > onset) & (rng.random(stays.height) < 0.7)
    coded = is_case[person] & ((number == onset) | recoded)
    row = (sizes.cumsum() - sizes + rng.integers(0, sizes))[coded]
    condition[row] = rng.choice(conditions.table.height, len(row), p=conditions.bipolar)

    version = stays["icd_version"].to_numpy()[stay]
    codes = pl.concat([conditions.table["icd9"], conditions.table["icd10"]])
    return pl.DataFrame(
        {
            "subject_id": stays["subject_id"].gather(stay),
            "hadm_id": stays["hadm_id"].gather(stay),
            "seq_num": 1 + _ranks(sizes),
            "icd_code": codes.gather(condition + (version == 10) * conditions.table.height),
            "icd_version": version,
        }
    )
