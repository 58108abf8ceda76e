"""Fetches public data into a cache folder. A file there is always whole."""

import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pooch

from nosomap.errors import NosomapError
from nosomap.sources.text_files import opened_text, whole_lines

RETRIES = 3
_TIMEOUT = 60  # seconds of silence
_ACCESSION = re.compile(r"(GSE|GDS|GPL)([1-9][0-9]{0,8})")
_MIMIC_DEMO = "mimic-iv-clinical-database-demo-2.2.zip"

Places = Mapping[str, str]
"""URLs by the name to save them as. The first that the server has is used."""


class _NotThere(Exception):
    """pooch retries every ValueError and HTTP error, and this is neither."""


def download(what: str, folder: str | Path | None = None) -> list[Path]:
    """Fetch a GEO accession, `mimic-iv-demo` or `go`, unless `folder` already has it.

    The default folder is `NOSOMAP_CACHE`, or else the user's cache folder.
    """
    cache = Path(folder or os.environ.get("NOSOMAP_CACHE") or pooch.os_cache("nosomap"))
    return [_fetch(what, places, cache.expanduser().resolve()) for places in _files(what.strip())]


def _site(name: str, default: str) -> str:
    return (os.environ.get(f"NOSOMAP_{name}_URL") or default).rstrip("/")


def _files(what: str) -> list[Places]:
    if what.lower() == "go":
        site = _site("GO", "https://current.geneontology.org")
        paths = ("ontology/go-basic.obo", "annotations/goa_human.gaf.gz")
        return [{path.partition("/")[2]: f"{site}/{path}"} for path in paths]
    if what.lower() == "mimic-iv-demo":
        site = _site("PHYSIONET", "https://physionet.org")
        return [{_MIMIC_DEMO: f"{site}/static/published-projects/mimic-iv-demo/{_MIMIC_DEMO}"}]
    if not (found := _ACCESSION.fullmatch(what.upper())):
        raise NosomapError(
            f"'{what[:80]}' cannot be downloaded. Give a GEO series, dataset or platform, "
            "such as GSE45484, GDS507 or GPL10558, or mimic-iv-demo, or go."
        )
    return [_geo(found[1], found[2])]


def _geo(kind: str, number: str) -> Places:
    accession = kind + number
    section = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}[kind]
    site = _site("GEO", "https://ftp.ncbi.nlm.nih.gov/geo")
    home = f"{site}/{section}/{kind}{number[:-3]}nnn/{accession}"
    # A series on several platforms has no single matrix.
    files = {
        "GSE": {"matrix": "_series_matrix.txt.gz", "soft": "_family.soft.gz"},
        "GDS": {"soft": ".soft.gz"},
        "GPL": {"annot": ".annot.gz"},
    }[kind]
    places = {accession + end: f"{home}/{part}/{accession}{end}" for part, end in files.items()}
    if kind == "GPL":
        # Few platforms have an annot file, and their family files hold every sample ever run.
        site = _site("GEO", "https://www.ncbi.nlm.nih.gov/geo")
        query = f"targ=self&acc={accession}&form=text&view=full"
        places[f"{accession}.soft"] = f"{site}/query/acc.cgi?{query}"
    return places


def _fetch(what: str, places: Places, cache: Path) -> Path:
    if cached := [cache / name for name in places if (cache / name).is_file()]:
        return cached[0]
    cache.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("ERROR")
    files = pooch.Pooch(
        cache, "", registry=dict.fromkeys(places), urls=dict(places), retry_if_failed=RETRIES
    )
    for name, url in places.items():
        try:
            return Path(files.fetch(name, downloader=_download_whole))
        except _NotThere:
            continue
        except (OSError, ValueError) as error:
            cause = "it arrived damaged" if isinstance(error, ValueError) else str(error)[:300]
            raise NosomapError(
                f"{url} could not be downloaded in {RETRIES + 1} tries: {cause}. Check the "
                "connection and try again, or fetch the file another way and load that."
            ) from error
    raise NosomapError(
        f"The server has no {what}: tried {' and '.join(places.values())}. "
        "Check the spelling, and that the record is public."
    )


def _download_whole(url: str, scratch: str, files: pooch.Pooch) -> None:
    """pooch moves `scratch` into the cache only if this returns."""
    try:
        pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=1 << 20)(url, scratch, files)
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise _NotThere from error
        raise
    path = Path(scratch)
    if url.endswith(".zip"):
        if not zipfile.is_zipfile(path):
            raise ValueError("not a whole zip")
        return
    with opened_text(path, errors="replace") as text:
        lines = whole_lines(path, text)
        first = last = next(lines, "").lstrip()
        if not first or first.startswith("<"):  # GEO answers an unknown accession with a web page.
            raise _NotThere
        for piece in lines:
            last = piece
    if "acc.cgi" in url and "_table_begin" in first and "_table_end" not in last:
        raise ValueError("the table has no end")
