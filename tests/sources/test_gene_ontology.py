import gzip

import obonet
import pytest

from nosomap import NosomapError
from nosomap.sources import gene_annotations
from nosomap.sources.gene_annotations import read_annotations
from nosomap.sources.gene_ontology import read_gmt, read_ontology
from omics_files import saved

STANZAS = [
    "format-version: 1.2\nontology: go",
    "[Term]\nid: GO:0000001\nname: root\nnamespace: biological_process",
    "[Term]\nid: GO:0000002\nname: whole\nnamespace: biological_process\nis_a: GO:0000001 ! root\n"
    "relationship: has_part GO:0000004",
    "[Term]\nid: GO:0000003\nalt_id: GO:0000033\nname: part\nnamespace: biological_process\n"
    "relationship: part_of GO:0000002 ! whole\nrelationship: regulates GO:0000004",
    "[Term]\nid: GO:0000005\nname: moved\nis_obsolete: true\nreplaced_by: GO:0000003",
    "[Term]\nid: GO:0000006\nname: gone\nis_obsolete: true\nconsider: GO:0000003",
    "[Term]\nid: GO:0000004\nname: other\nnamespace: biological_process\nis_a: GO:0000001",
]
LINE_ENDS = ["\n", "\r\n", "\r"]
PAIRS = {("IL6", "GO:0000002"), ("IL6", "GO:0000003"), ("C1ORF1", "GO:0000003")}


def written(tmp_path, text, name="file.txt"):
    return saved(tmp_path / name, text)


def gaf(symbol, qualifier, term):
    return "\t".join(["DB", "P1", symbol, qualifier, term, *"rEwPn", "", "protein", *"tda"]) + "\n"


def test_terms_rise_by_is_a_and_part_of_and_old_ids_lead_to_current_ones(tmp_path):
    ontology = read_ontology(written(tmp_path, "\n\n".join(STANZAS)))
    assert ontology.lineage("GO:0000003") == {"GO:0000003", "GO:0000002", "GO:0000001"}
    assert ontology.current["GO:0000033"] == ontology.current["GO:0000005"] == "GO:0000003"
    assert ontology.obsolete == {"GO:0000006"}
    assert ontology.terms["name"].to_list() == ["root", "whole", "part", "other"]


def test_the_real_ontology_is_read_as_obonet_reads_it(shared):
    file = shared / "go/go_2013-07-13.obo.gz"
    ontology, graph = read_ontology(file), obonet.read_obo(file)
    assert ontology.terms.rows() == sorted(
        (term, stanza["name"], stanza["namespace"]) for term, stanza in graph.nodes(data=True)
    )
    assert {(term, up) for term, ups in ontology.parents.items() for up in ups} == {
        (term, up) for term, up, kind in graph.edges(keys=True) if kind in ("is_a", "part_of")
    }
    for term, others in graph.nodes(data="alt_id", default=[]):
        assert all(ontology.current[other] == term for other in others)


@pytest.mark.parametrize(
    "text",
    [
        "!gaf-version: 2.2\n"
        + gaf("IL6", "", "GO:0000002")
        + gaf("IL6", "involved_in", "GO:0000003")
        + gaf("IL6", "NOT|involved_in", "GO:0000004")
        + gaf("C1orf1", "", "GO:0000003")
        + gaf("UNMEASURED", "", "GO:0000003"),
        "IL6\tGO:0000002;GO:0000003\nC1orf1\tGO:0000003\n",
        "\ufeffGO term,Gene symbol\nGO:0000002,IL6\nGO:0000003, IL6\n\nGO:0000003,C1orf1",
        'My export\n\nnote;gene;go_id;Qualifier\n"a;b";IL6;GO:0000002;\n;IL6;GO:0000003;\n'
        ";IL6;GO:0000004;NOT\n;C1orf1;GO:0000003;\n",
        'gene,terms\nIL6,"GO:0000002, GO:0000003"\nC1orf1,GO:0000003\nIL7,\n',
        'note,gene,term\n"two\nlines",IL6,GO:0000002\n,IL6,GO:0000003\n,C1orf1,GO:0000003\n',
        "".join(gaf(gene, "", term) for gene, term in sorted(PAIRS)).replace("\t", " ; "),
    ],
    ids=["gaf", "lists", "excel", "title", "quoted", "two lines", "saved gaf"],
)
@pytest.mark.parametrize("ending", LINE_ENDS)
def test_annotations_are_read_in_every_layout(tmp_path, text, ending):
    content = text.replace("\n", ending).encode()
    for file in (written(tmp_path, content), written(tmp_path, gzip.compress(content), "a.gz")):
        assert set(read_annotations(file, {"IL6", "IL7", "C1ORF1"})[0].iter_rows()) == PAIRS


@pytest.mark.parametrize("ending", LINE_ENDS)
def test_an_ontology_and_gene_sets_may_have_any_line_ends(tmp_path, ending):
    assert read_ontology(written(tmp_path, "\n\n".join(STANZAS).replace("\n", ending))).obsolete
    _, pairs = read_gmt(written(tmp_path, f"one\t\tIL6{ending}two\t\tIL7{ending}"))
    assert pairs.rows() == [("IL6", "one"), ("IL7", "two")]


def test_a_long_file_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(gene_annotations, "_HEAD_LINES", 2)
    monkeypatch.setattr(gene_annotations, "_PIECE", 1)
    lines = [gaf(gene, "", term) for gene, term in sorted(PAIRS)]
    file = written(tmp_path, "".join([*lines, "!a comment\n", "\n", "short\n", *lines]))
    assert sorted(read_annotations(file, {"IL6", "C1ORF1"})[0].rows()) == sorted(PAIRS)


@pytest.mark.parametrize(
    ("name", "gene", "term", "qualifier"),
    [
        ("gene_association.sgd.gz", 2, 4, 3),
        ("goa_human_odd_lines.gaf", 2, 4, 3),
        ("gene2go_excerpt.gz", 1, 2, 4),
    ],
)
def test_real_annotations_are_what_a_plain_loop_reads(shared, name, gene, term, qualifier):
    file = shared / "go" / name
    with (gzip.open if name.endswith(".gz") else open)(file, "rt") as lines:
        rows = [line.split("\t") for line in lines if line[0] not in "!#\n"]
    expected = {(row[gene].upper(), row[term]) for row in rows if "NOT" not in row[qualifier]}
    found = read_annotations(file, {row[gene].upper() for row in rows})[0]
    assert set(found.iter_rows()) == expected


def test_a_gmt_gives_ids_and_names(shared):
    terms, pairs = read_gmt(shared / "go/enrichr.GO_Biological_Process_2021.gmt.gz")
    name, namespace = terms.filter(term="GO:0006103").row(0)[1:]
    assert (name, namespace) == (
        "2-oxoglutarate metabolic process",
        "enrichr.GO_Biological_Process_2021",
    )
    assert pairs.filter(term="GO:0006103").height == 14


def annotations(path):
    return read_annotations(path, {"IL6"})


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (
            read_ontology,
            "\n\n".join(STANZAS[:3] + STANZAS[3:4]).replace("id: GO:0000001", "id: x"),
            "cut off",
        ),
        (read_ontology, "IL6\tnothing\nIL7\tnothing\n", "OBO"),
        (read_ontology, b"", "no terms"),
        (read_ontology, "\n\n".join(STANZAS).encode("utf-16"), "UTF-8"),
        (annotations, "gene,term\nIL6,apoptosis\n", "no GO id"),
        (annotations, "\n\n".join(STANZAS), "no gene beside"),
        (annotations, "apoptosis (GO:0000002)\t\tIL6\n", "gene_sets"),
        (read_gmt, "IL6,GO:0000002\n", "GMT format"),
        (read_gmt, "", "GMT format"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, read, content, message):
    with pytest.raises(NosomapError, match=message):
        read(written(tmp_path, content))


def test_a_download_that_was_cut_off_is_refused(tmp_path):
    text = "".join(gaf("IL6", "", f"GO:{at:07}") for at in range(30_000))
    with pytest.raises(NosomapError, match="again"):
        annotations(written(tmp_path, gzip.compress(text.encode())[:-2_000], "a.gaf.gz"))
