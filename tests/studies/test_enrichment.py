import gzip

import polars as pl
import pytest
from goatools.go_enrichment import GOEnrichmentStudy
from goatools.obo_parser import GODag
from scipy import stats

from expression import QUICK, aucs, study
from nosomap.methods.enrichment import GeneSets
from nosomap.sources.gene_annotations import read_annotations
from nosomap.sources.gene_ontology import read_ontology
from nosomap.studies.response.gene_sets import propagated


def test_counts_and_p_values_are_those_of_goatools(shared, tmp_path):
    obo, gaf = shared / "go/go_2013-07-13.obo.gz", shared / "go/gene_association.sgd.gz"
    with gzip.open(gaf, "rt") as lines:
        rows = [line.split("\t") for line in lines if line[0] != "!"]
    measured = sorted({row[2].upper() for row in rows})[::8]
    chosen = measured[:30] + [gene for gene in measured if gene.startswith(("RPL", "RPS"))]

    ontology = read_ontology(obo)
    pairs = read_annotations(gaf, measured)[0]
    # goatools does not follow an obsolete term to its replacement.
    (plain := tmp_path / "go.obo").write_bytes(gzip.decompress(obo.read_bytes()))
    dag = GODag(str(plain), optional_attrs={"relationship"}, prt=None)
    sets = GeneSets.of(
        ontology.terms,
        propagated(pairs.filter(pl.col("term").is_in(list(dag))), ontology),
        pl.Series(measured),
    )
    ours = sets.enrichment(pl.Series(chosen))

    terms = {gene: set() for gene in measured}
    for row in rows:
        if row[2].upper() in terms and row[4] in dag and "NOT" not in row[3]:
            terms[row[2].upper()].add(dag[row[4]].id)
    settings = {"relationships": {"part_of"}, "methods": ["bonferroni"], "log": None}
    peer = GOEnrichmentStudy(measured, terms, dag, **settings)
    peer.pval_obj.calc_pvalue = lambda hits, drawn, size, genes: (
        stats.fisher_exact(
            [[hits, drawn - hits], [size - hits, genes - drawn - size + hits]], "greater"
        ).pvalue
    )
    theirs = {found.GO: found for found in peer.run_study(chosen, prt=None)}

    assert set(ours["term"]) == {term for term, found in theirs.items() if found.study_count}
    assert ours["q"].min() < 1e-3
    for aspect, own in ours.group_by("namespace"):
        family = [term for term in theirs if dag[term].namespace == aspect[0]]
        q = stats.false_discovery_control([theirs[term].p_uncorrected for term in family])
        q = dict(zip(family, q, strict=True))
        for row in own.iter_rows(named=True):
            found = theirs[row["term"]]
            assert (set(row["genes"]), row["size"]) == (found.study_items, found.pop_count)
            assert (row["p"], row["q"]) == pytest.approx(
                (found.p_uncorrected, q[found.GO]), rel=1e-8
            )


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_geo_dataset_runs_through_to_enrichment(shared, workspace):
    geo, go = shared / "geo", shared / "go"
    workspace.load(geo / "GDS507.soft.gz", "kidney", platform=geo / "GPL97.annot.gz")
    settings = {
        "label": "disease state",
        "group": "individual",
        "enrichment.ontology": str(go / "go_2013-07-13.obo.gz"),
        "enrichment.annotations": str(go / "human_gene_go_2022.tsv.gz"),
        "enrichment.gene_sets": str(go / "enrichr.GO_Biological_Process_2021.gmt.gz"),
    }
    run = study(workspace, "kidney", QUICK | settings)
    assert aucs(run)["bayes_net"] > 0.9
    enriched = run.table("enrichment").filter(pl.col("q") < 0.05)
    assert enriched["namespace"].n_unique() == 4
    assert enriched["name"].str.contains("transport").any()
    assert any("terms that the ontology lacks" in note for note in run.schema.details["notes"])
