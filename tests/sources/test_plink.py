import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nosomap import NosomapError
from omics_files import saved, table, values_of


@pytest.fixture
def bed(tmp_path):
    """Two bits a call, lowest first: 00 is two copies of allele 1, 10 one, 11 none, 01 no call."""
    saved(tmp_path / "x.bim", "1\trs1\t0\t100\tA\tG\n26\trs2\t0\t200\tC\tT\n0\trs3\t0\t0\tC\tT\n")
    saved(tmp_path / "x.fam", "f 007 0 0 1 2\nf b 0 0 2 1\ng c 0 0 0 -9\n")
    return saved(tmp_path / "x.bed", bytes([0x6C, 0x1B, 1, 0b111000, 0b000111, 0b101010]))


@pytest.mark.filterwarnings("ignore:Input line")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_a_bed_gives_calls_places_and_phenotypes(workspace, bed, ending):
    for file in (bed.with_suffix(".bim"), bed.with_suffix(".fam")):
        saved(file, file.read_text().replace("\n", ending))
    dataset = workspace.load(bed, "snp")
    assert dataset.details["genotypes"]
    assert_array_equal(values_of(dataset), [[2, 1, 0], [0, np.nan, 2], [1, 1, 1]])
    assert table(workspace, dataset, "features")[:, :3].rows() == [
        ("rs1", "1", 100),
        ("rs2", "MT", 200),
        ("rs3", None, None),
    ]
    assert table(workspace, dataset, "samples").rows() == [
        ("007", "f", "male", "case"),
        ("b", "f", "female", "control"),
        ("c", "g", None, None),
    ]


def test_a_sheet_adds_to_the_fam(workspace, bed, tmp_path):
    sheet = saved(tmp_path / "sheet.csv", "IID,batch\nc,2\nb,1\n007,1\n")
    samples = table(workspace, workspace.load(bed, "snp", samples=sheet), "samples")
    assert samples.select("batch", "sex").rows() == [(1, "male"), (1, "female"), (2, None)]


@pytest.mark.parametrize(
    ("ending", "content", "message"),
    [
        (".fam", None, "Keep the bed, bim and fam files together"),
        (".bed", b"\x6c\x1b\x01\x00", "does not hold 3 SNPs of 3 samples"),
        (".bim", b"1\trs1\t0\there\tA\tG\n", "cannot be read"),
    ],
)
def test_files_that_do_not_fit_are_refused(workspace, bed, ending, content, message):
    saved(bed.with_suffix(ending), content) if content else bed.with_suffix(ending).unlink()
    with pytest.raises(NosomapError, match=message):
        workspace.load(bed, "snp")
