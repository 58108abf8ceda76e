"""Loads the Medical Event Data Standard, MEDS, into the four clinical tables."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError
from nosomap.sources.clinical_tables import Origin, clinical_session, counted, fill, write_clinical
from nosomap.sources.table_files import TableFile, blamed, columns_of, expose
from nosomap.sources.table_folders import TableFolder
from nosomap.sources.written_codes import place_entries, read_codes
from nosomap.storage.draft import Draft
from nosomap.storage.files import digest, unique_name
from nosomap.storage.session import Session, identifier, path_literal
from nosomap.storage.store import Schema

# The names that each column may have. MEDS has the first three, and its converters add the rest.
_COLUMNS = {
    "subject_id": ("subject_id", "patient_id"),
    "time": ("time",),
    "code": ("code",),
    "stay": ("hadm_id", "visit_id", "visit_occurrence_id", "encounter_id"),
    "insurance": ("insurance",),
    "marital_status": ("marital_status",),
    "race": ("race",),
    "provider": ("admit_provider_id", "provider_id"),
}
_REQUIRED = ("subject_id", "time", "code")


def shards_of(source: TableFolder) -> list[str]:
    """The Parquet files of events: those under `data`, or all if that is the folder given."""
    paths = [PurePosixPath(member) for member in source.members if member.endswith(".parquet")]
    paths = [path for path in paths if "metadata" not in path.parts and path.name[0] != "."]
    return [str(path) for path in [path for path in paths if "data" in path.parts] or paths]


def load_meds(draft: Draft, source: TableFolder) -> Schema:
    members = shards_of(source)
    if len({member.rpartition("data/")[0] for member in members}) > 1:
        raise NosomapError(f"{source.path} has several data folders. Give one MEDS dataset.")

    def prepared(member: str) -> TableFile:
        return source.prepared(member, "parquet", draft.scratch / unique_name("shard"))

    shards = list(side_by_side(prepared, members))
    codes = source.open("codes", draft.scratch) if "codes" in source.tables() else None
    checksums = {"data": digest(sorted(shard.checksum for shard in shards))}
    draft.claim(checksums | ({"codes": codes.checksum} if codes else {}))

    label = str(source.path)
    origin = Origin("MEDS", label, label, label)
    with clinical_session(draft) as db:
        _expose_events(db, shards)
        with blamed(label):
            db.make("load/meds/kinds", "load/meds/events")
        for table in ("people", "stays", "entries"):
            fill(db, table, f"meds/{table}")
        origin.notes += _unused(db)
        db.execute("DROP TABLE events")
        if codes:
            expose(db, "codes", codes, ["code"], ["description"])
            with codes.blamed():
                fill(db, "titles", "meds/titles")
        place_entries(db, origin)
        read_codes(db, draft, origin)
        return write_clinical(db, draft, origin)


def _expose_events(db: Session, shards: Sequence[TableFile]) -> None:
    """Make `raw_events`, with NULL for each column that no shard has."""
    found: dict[str, str] = {}
    for shard in shards:
        columns = columns_of(db, shard)
        if missing := [name for name in _REQUIRED if columns.keys().isdisjoint(_COLUMNS[name])]:
            raise NosomapError(
                f"{shard.label} has no column {' and no '.join(missing)}, so it is not MEDS. Give "
                "the folder of MIMIC, OMOP or MEDS, or the file itself of an extract or a matrix."
            )
        found |= {column: name for column, (name, _) in columns.items()}
    values = {
        column: next((identifier(found[name]) for name in names if name in found), "NULL")
        for column, names in _COLUMNS.items()
    }
    values["code"] += "::VARCHAR"
    selected = ", ".join(f"{value} AS {column}" for column, value in values.items())
    files = ", ".join(path_literal(shard.path) for shard in shards)
    db.execute(
        f"CREATE VIEW raw_events AS SELECT {selected} "
        f"FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
    )


def _unused(db: Session) -> list[str]:
    others = db.value("SELECT sum(times) FROM kinds WHERE kind IS NULL")
    nobody = db.value(
        "SELECT count(*) FROM events WHERE subject_id IS NULL AND kind != 'diagnosis'"
    )
    return counted(
        {"others": others, "nobody": nobody},
        {
            "others": "events are of other kinds, such as tests and drugs, and were not loaded.",
            "nobody": "events have no subject_id, and were left out.",
        },
    )
