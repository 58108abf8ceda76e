import numpy as np
import obonet
import polars as pl
import pytest

from nosomap import NosomapError, simulate_expression, simulate_snp
from omics_files import saved, table, values_of


def differing(values, group):
    """The share of features whose means differ by over 4.5 standard errors."""
    one, other = values[:, group], values[:, ~group]
    error = np.nanstd(values, axis=1) * np.sqrt(1 / one.shape[1] + 1 / other.shape[1])
    return np.mean(abs(np.nanmean(one, axis=1) - np.nanmean(other, axis=1)) > 4.5 * error)


@pytest.mark.parametrize("signal", [0, 1])
def test_snps_hold_what_is_planted(workspace, tmp_path, signal):
    dataset = workspace.load(simulate_snp(tmp_path, features=4_000, signal=signal), "snp")
    assert dataset.details["simulated"]
    assert dataset.details["genotypes"]
    samples, features = (table(workspace, dataset, name) for name in ("samples", "features"))
    truth, calls = pl.read_csv(tmp_path / "truth.csv"), values_of(dataset)
    assert "subtype" not in samples.columns
    assert (samples["diagnosis"] != truth["true_label"]).sum() == 16
    assert differing(calls, (samples["batch"] == "A").to_numpy()) > 0.01
    for group in (truth["true_label"] == "control", truth["subtype"] == "bipolar_1"):
        assert (differing(calls, group.to_numpy()) > 0.005) == bool(signal)

    assert {"1", "22", "X", "MT", None} <= set(features["chromosome"])
    assert 0 < np.isnan(calls).mean() < 0.01
    assert 10 < ((calls == 1).mean(axis=1) > 0.8).sum() < 80
    r2 = np.corrcoef(np.nan_to_num(calls[:500], nan=1)) ** 2
    assert np.median(r2.diagonal(1)) > 0.25 > r2.diagonal(50).max() / 2


@pytest.mark.parametrize("signal", [0, 1])
def test_expression_holds_what_is_planted(workspace, tmp_path, signal):
    simulate_expression(tmp_path / "files", features=3_000, signal=signal)
    dataset = workspace.load(tmp_path / "files", "trial")
    assert dataset.details["simulated"]
    arms = workspace.sql(
        "SELECT treatment_group, count(*) FILTER (responder = 'YES'), count(*) FROM samples "
        "WHERE time_point = 'baseline' GROUP BY 1 ORDER BY 1"
    )
    assert arms.rows() == [("Li+OPT", 9, 28), ("OPT", 4, 32)]
    values = values_of(dataset)
    alike = np.corrcoef((values - values.mean(axis=1, keepdims=True)).T)
    assert alike.diagonal(1)[::2].min() > 0.5 > alike.diagonal(1)[1::2].mean()
    responder = table(workspace, dataset, "samples")["responder"].eq("YES").to_numpy()
    assert (differing(values[:, ::2], responder[::2]) > 0.01) == bool(signal)


def test_a_biclusters_genes_share_a_go_term(workspace, tmp_path):
    dataset = workspace.load(simulate_expression(tmp_path, features=3_000), "trial")
    probes = pl.read_csv(tmp_path / "biclusters.csv").filter(bicluster=1, kind="feature")
    features = table(workspace, dataset, "features")
    genes = features.join(probes, left_on="feature_id", right_on="id")["gene_symbol"].drop_nulls()
    gaf = pl.read_csv(
        tmp_path / "annotations.gaf", separator="\t", has_header=False, comment_prefix="!"
    )
    assert gaf.width == 17
    symbols, terms = gaf[:, 2], gaf[:, 4]
    assert set(terms) <= set(obonet.read_obo(tmp_path / "go.obo"))
    assert terms.filter(symbols.is_in(genes.implode())).unique_counts().max() > len(genes) / 2


@pytest.mark.parametrize("simulate", [simulate_snp, simulate_expression])
def test_the_seed_decides_the_files(tmp_path, simulate):
    first, again, other = (
        simulate(tmp_path / name, 12, seed, features=100).read_bytes()
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_a_users_file_is_not_overwritten(tmp_path):
    saved(tmp_path / "go.obo", "mine")
    with pytest.raises(NosomapError, match="not simulated"):
        simulate_expression(tmp_path)
    assert (tmp_path / "go.obo").read_text() == "mine"
