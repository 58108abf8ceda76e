import pytest

from nosomap import NosomapError
from nosomap.sources.equivalence_maps import read_equivalence_map

ROWS = [
    ("A419", "0389", "10111"),
    ("A419", "99591", "10112"),
    ("I10", "4010", "10000"),
    ("I10", "4019", "10000"),
    ("R402130", "NoDx", "11000"),
]
CLEAN = "icd10cm,icd9cm,flags\n" + "".join(",".join(row) + "\n" for row in ROWS)


def read(tmp_path, text):
    (tmp_path / "gem.txt").write_text(text, encoding="utf-8")
    return read_equivalence_map(tmp_path / "gem.txt")


def test_a_code_takes_one_familiar_choice_from_each_list(tmp_path):
    gem = read(tmp_path, CLEAN)
    assert (gem.source, gem.target) == (10, 9)
    assert gem.translated("A419", {}) == ["0389", "99591"]
    assert gem.translated("I10", {"4019": 0, "4010": 1}) == gem.translated("I10", {"4019": 7})
    assert gem.translated("I10", {"4019": 7}) == ["4019"]
    assert gem.targets("I10") == ["4010", "4019"]
    assert gem.translated("R402130", {}) == []


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{a:<8}{b:<6}{flags}\r\n" for a, b, flags in ROWS),
        "\ufeffGEM 2018\n\n" + CLEAN.replace(",", "; ").upper().replace("A419", "a41.9"),
        "ICD-9,Flags,ICD-10\n" + "".join(f"{b},{flags},{a}\n" for a, b, flags in ROWS),
    ],
    ids=["cms", "spreadsheet", "reordered"],
)
def test_other_layouts_give_the_same_map(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0389", "10"), "dropped leading zeros"),
        (CLEAN.replace("flags", "notes"), "columns of a GEM file"),
        (CLEAN.replace("I10", "hypertension"), "as its ICD-10 code"),
        ("icd10cm,icd9cm,flags\n", "maps no code"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, cause):
    with pytest.raises(NosomapError, match=cause):
        read(tmp_path, text)


def test_the_published_files_are_read_each_in_its_direction(shared):
    back = read_equivalence_map(shared / "clinical/icd-maps/icd10cmtoicd9gem.csv.gz")
    forth = read_equivalence_map(shared / "clinical/icd-maps/icd9toicd10cmgem.csv.gz")
    assert (back.source, back.targets("A000")) == (10, ["0010"])
    assert (forth.source, forth.targets("0010")) == (9, ["A000"])
