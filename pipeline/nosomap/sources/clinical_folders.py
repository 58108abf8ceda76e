"""Tells MIMIC, OMOP and MEDS apart by their files, and loads the one that it finds."""

from collections.abc import Sequence

from nosomap.errors import NosomapError
from nosomap.sources import meds, mimic, omop
from nosomap.sources.table_folders import TableFolder
from nosomap.storage.draft import Draft
from nosomap.storage.store import Schema


def load_folder(draft: Draft, folder: TableFolder, tables: Sequence[str]) -> Schema:
    of_mimic, of_omop = (len({*model.TABLES} & {*folder.tables()}) for model in (mimic, omop))
    if of_mimic == len(mimic.TABLES) and of_omop == len(omop.TABLES):
        raise NosomapError(f"{folder.path} holds both MIMIC and OMOP. Give the folder of one.")
    if of_omop > of_mimic or of_omop == len(omop.TABLES):
        return omop.load_omop(draft, folder, tables)
    if of_mimic:
        return mimic.load_mimic(draft, folder, tables)
    if not meds.shards_of(folder):
        raise NosomapError(
            f"{folder.path} has no tables of MIMIC ({', '.join(mimic.TABLES)}), of OMOP "
            f"({', '.join(omop.TABLES)}) or of MEDS (data/*.parquet). For an extract or omics "
            "data, give the file itself."
        )
    if tables:
        raise NosomapError("--table is for MIMIC and OMOP, and MEDS has no others. Leave it out.")
    return meds.load_meds(draft, folder)
