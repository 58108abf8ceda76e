"""Chooses among a file's platforms, and finds the annotation of the one that is chosen."""

from pathlib import Path

from nosomap.errors import NosomapError
from nosomap.sources.annotation import ACCESSION, read_annotation
from nosomap.sources.assay import Annotation, Assay
from nosomap.sources.geo import GeoFile
from nosomap.sources.omics_formats import is_geo
from nosomap.sources.user_tables import read_table

_PLATFORM_ENDINGS = (".annot.gz", ".annot", ".soft.gz", ".soft", ".txt.gz", ".txt")


def geo_annotation(geo: GeoFile, accession: str | None) -> Annotation:
    if annotation := geo.annotation(accession):
        return annotation
    raise NosomapError(
        f"{geo.path} has no platform table. Get a platform's with: nosomap download "
        f"{accession or 'GPL...'}"
    )


def on_platform(
    assays: list[Assay], matrix: Path, given: Path | None, scratch: Path
) -> tuple[list[Assay], Path | None]:
    """The assays that the `given` --platform asks for, and the file that annotates them."""
    path, first = given or _platform_beside(matrix, assays), assays[0]
    if path is None:
        return assays, None
    annotation = None
    if ACCESSION.fullmatch(str(path).upper()) and not path.exists():
        accession: str | None = str(path).upper()
    elif is_geo(path):
        annotation = geo_annotation(GeoFile.read(path, scratch), first.platform)
    else:
        annotation = read_annotation(read_table(path, scratch))
    if annotation:
        accession = annotation.accession
    if len(assays) == 1 and annotation and not (accession and first.platform):
        chosen = first
    else:
        chosen = _of_accession(assays, accession, matrix, path)
    if annotation is None and chosen.annotation is None:
        raise NosomapError(
            f"{matrix} has no annotation of its own. Give --platform a file, such as "
            f"the one from: nosomap download {accession}"
        )
    chosen.annotation = annotation or chosen.annotation
    if not given:
        chosen.notes.append(f"The features are annotated from {path.name}, beside the matrix.")
    chosen.notes += [
        f"The {other.samples.height} samples on {other.platform} were not loaded."
        for other in assays
        if other is not chosen
    ]
    return [chosen], path if annotation else None


def _of_accession(assays: list[Assay], accession: str | None, matrix: Path, given: Path) -> Assay:
    for assay in assays:
        if accession and assay.platform == accession:
            return assay
    platforms = " and ".join(assay.platform or "no named platform" for assay in assays)
    raise NosomapError(
        f"{matrix} is on {platforms}, but --platform {given} is for "
        f"{accession or 'no named platform'}. Give the annotation of the matrix's own platform."
    )


def _platform_beside(matrix: Path, assays: list[Assay]) -> Path | None:
    """Downloads and simulations put a series and its platform in one folder."""
    assay = assays[0]
    if len(assays) > 1 or assay.annotation or not ACCESSION.fullmatch(assay.platform or ""):
        return None
    paths = (matrix.with_name(f"{assay.platform}{ending}") for ending in _PLATFORM_ENDINGS)
    return next((path for path in paths if path.is_file()), None) if assay.chunks else None
