"""Reads PLINK 1's bed, bim and fam files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import open_bed

from nosomap.compute.threads import own_threads
from nosomap.errors import NosomapError
from nosomap.sources.assay import Assay, Chunk, check_shape
from nosomap.sources.text_files import opened_text
from nosomap.storage.matrix import block_rows

_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_SEXES = {1: "male", 2: "female"}
_AFFECTION = {"1": "control", "2": "case", "0": "", "-9": ""}


def plink_files(bed: Path) -> list[Path]:
    files = [bed, bed.with_suffix(".bim"), bed.with_suffix(".fam")]
    for file in files:
        if not file.is_file():
            raise NosomapError(f"{file} does not exist. Keep the bed, bim and fam files together.")
    return files


def read_plink(path: Path) -> Assay:
    """Values count allele 1, as PLINK does."""
    _, bim, fam = plink_files(path)
    with _blamed(path):
        bed = open_bed(
            path,
            iid_count=_filled_lines(fam),
            sid_count=_filled_lines(bim),
            bim_location=bim,
            fam_location=fam,
            num_threads=own_threads(),
        )
        check_shape(str(path), samples=bed.iid_count, features=bed.sid_count)
        samples = _samples(bed)
        features = _features(bed)
    if path.stat().st_size != 3 + features.height * -(-samples.height // 4):
        raise NosomapError(
            f"{path} does not hold {features.height:,} SNPs of {samples.height:,} samples, as its "
            "bim and fam say. Copy all three files again, from one PLINK run."
        )

    def chunks() -> Iterator[Chunk]:
        step = block_rows(samples.height)
        for start in range(0, features.height, step):
            with _blamed(path):
                values = bed.read(np.s_[:, start : start + step], dtype="float64", order="C")
            yield features.slice(start, step), values.T

    return Assay("PLINK", samples, chunks(), calls=True)


def _filled_lines(path: Path) -> int:
    """bed-reader's own count knows no line end but LF, and includes blank lines."""
    with opened_text(path) as lines:
        return sum(not line.isspace() for line in lines)


def _samples(bed: open_bed) -> pl.DataFrame:
    family, person = pl.Series(bed.fid, dtype=pl.String), pl.Series(bed.iid, dtype=pl.String)
    phenotypes = bed.pheno.tolist()
    names = _AFFECTION if set(phenotypes) <= set(_AFFECTION) else {"-9": ""}
    return pl.DataFrame(
        {
            "sample_id": person if person.is_unique().all() else family + "_" + person,
            "family": family,
            "sex": [_SEXES.get(code, "") for code in bed.sex.tolist()],
            "phenotype": [names.get(code, code) for code in phenotypes],
        }
    )


def _features(bed: open_bed) -> pl.DataFrame:
    features = pl.DataFrame(
        {
            "feature_id": bed.sid,
            "chromosome": bed.chromosome,
            "position": bed.bp_position,
            "allele_1": bed.allele_1,
            "allele_2": bed.allele_2,
        }
    ).cast(pl.String)
    # Other species have more chromosomes, and no such codes.
    if features["chromosome"].cast(pl.Int64, strict=False).gt(26).any():
        return features
    return features.with_columns(pl.col("chromosome").replace(_HUMAN_CODES))


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except NosomapError:
        raise
    except (ValueError, IndexError, OverflowError) as error:
        raise NosomapError(
            f"{path} or its bim or fam cannot be read ({str(error)[:200]}). "
            "Write them again with plink --make-bed."
        ) from error
