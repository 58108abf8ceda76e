"""The GPU code: on CuPy under the `gpu` marker, and otherwise on array-api-strict.

uv run --extra gpu pytest -m gpu
"""

import sys
from contextlib import closing
from importlib import import_module

import array_api_strict
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from polars.testing import assert_frame_equal
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from hosts import Host, free_ports
from nosomap import FeatureSOM, KernelDensity, NosomapError, simulate_snp
from nosomap.compute import devices
from nosomap.methods.kernel_sums import FALLS, log_kernel_sums
from records import SMALL_JOB, aucs

AUDIT = {
    "study": "audit",
    "data": "snp",
    "label": "diagnosis",
    "map": {"grid": [6, 6]},
    "self_test": {"repeats": 0},
    "evaluation": {"repeats": 1, "percentages": [100]},
}


class StandIn:
    """What nosomap asks of CuPy itself. The arrays forbid whatever the array API lacks."""

    ones = staticmethod(array_api_strict.ones)
    ndarray = type(None)

    def __init__(self):
        self.copies = 0

    def asarray(self, values):
        self.copies += 1
        return array_api_strict.asarray(values)


@pytest.fixture(params=["strict", pytest.param("cupy", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    if request.param == "cupy":
        assert devices.gpu_fault() == ""
        yield import_module("cupy")
    else:
        stand_in = StandIn()
        monkeypatch.setattr(devices, "import_module", lambda name: stand_in)
        yield stand_in
        assert stand_in.copies, "nothing went to the device"


@pytest.mark.parametrize("kernel", list(FALLS))
def test_densities_equal_the_cpus(gpu, kernel):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(3_000, 160)), rng.random(3_000)
    queries = np.vstack([points[:50], points[:300] + 0.5])
    smooth = kernel in ("gaussian", "exponential")
    density = KernelDensity(kernel=kernel, bandwidth=0.2 if smooth else 15)
    expected = density.fit(points, sample_weight=weights).score_samples(queries)
    density.fit(gpu.asarray(points), sample_weight=gpu.asarray(weights))
    found = density.score_samples(gpu.asarray(queries))
    np.testing.assert_allclose(devices.to_host(found), expected, rtol=0, atol=2e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
@pytest.mark.parametrize(("spread", "noise"), [(0, 1), (30, 0.01), (1e4, 1), (1e4, 1e-6)])
def test_densities_over_several_of_a_gpus_tiles_equal_brute_force(kernel, spread, noise):
    cupy, rng = import_module("cupy"), np.random.default_rng(1)
    centres = spread * rng.normal(size=(5, 32))
    points = centres[rng.integers(5, size=40_000)] + noise * rng.normal(size=(40_000, 32))
    queries = np.vstack([points[:2_500], points[:2_500] + noise * rng.normal(size=(2_500, 32))])
    there = map(cupy.asarray, (queries, points, np.ones((40_000, 1))))
    found = log_kernel_sums(*there, kernel=kernel, bandwidth=0.2).get()
    apart = cdist(queries[::10], points) / 0.2
    expected = logsumexp(-(apart**2) / 2 if kernel == "gaussian" else -apart, axis=1)
    np.testing.assert_allclose(found[::10, 0], expected, rtol=0, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("fitted", ["numpy", "cupy", "dask"])
@pytest.mark.parametrize("scored", ["numpy", "cupy", "dask"])
def test_densities_come_back_in_the_library_of_the_queries(fitted, scored):
    cupy, X = import_module("cupy"), np.random.default_rng(2).normal(size=(700, 10))
    kinds = {"numpy": X, "cupy": cupy.asarray(X), "dask": da.from_array(cupy.asarray(X), 300)}
    found = KernelDensity().fit(kinds[fitted]).score_samples(kinds[scored])
    assert type(found) is type(kinds[scored])
    expected = KernelDensity().fit(X).score_samples(X)
    np.testing.assert_allclose(devices.to_host(*da.compute(found)), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int8])
def test_a_map_is_as_good_as_the_cpus_and_repeats(gpu, kind):
    rng = np.random.default_rng(0)
    X = (4 * rng.normal(size=(30, 4)) @ rng.normal(size=(4, 20_000))).astype(kind)
    som = FeatureSOM((8, 8), random_state=0)
    expected = som.fit(X).quantisation_error_
    chunks = da.from_array(X, chunks=(-1, 6_000)).map_blocks(gpu.asarray, meta=X[:0, :0])
    for on_device in (gpu.asarray(X), chunks):
        first = som.fit(on_device).codebook_
        np.testing.assert_array_equal(som.fit(on_device).codebook_, first)
        assert som.quantisation_error_ == pytest.approx(expected, rel=0.01)
        np.testing.assert_allclose(som.transform(on_device), som.codebook_.T, atol=1e-3)


@pytest.mark.gpu
def test_a_maps_errors_over_several_of_a_gpus_tiles_equal_brute_force():
    cupy, rng = import_module("cupy"), np.random.default_rng(3)
    X = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 700_000)) + 50
    som = FeatureSOM(random_state=0).fit(cupy.asarray(X))
    apart, units = KDTree(som.codebook_).query(X.T, k=2)
    assert (som.best_units_ == units[:, 0]).mean() > 0.9999
    assert som.quantisation_error_ == pytest.approx(apart[:, 0].mean(), rel=1e-5)
    assert som.topographic_error_ == pytest.approx(
        1 - som.grid_.adjacent(*units.T).mean(), abs=1e-4
    )


@pytest.mark.parametrize("estimator", [FeatureSOM((3, 3)), KernelDensity()])
def test_a_missing_value_on_the_device_is_refused(gpu, estimator):
    X = np.random.default_rng(0).normal(size=(20, 2_000))
    X[3, 1_500] = np.nan
    with pytest.raises(NosomapError, match="NaN"):
        estimator.fit(gpu.asarray(X)).score(gpu.asarray(X))


def test_the_diagnosis_study_agrees_with_the_cpu(gpu, simulated):
    on_cpu = aucs(simulated.run(SMALL_JOB, quiet=True))
    run = simulated.run(SMALL_JOB, device="gpu", quiet=True)
    assert run.schema.details["device"] == "gpu"
    assert aucs(run) == pytest.approx(on_cpu, abs=0.02)


def test_the_audit_study_agrees_with_the_cpu(gpu, workspace, tmp_path):
    workspace.load(simulate_snp(tmp_path / "snp", features=3_000), "snp")
    runs = [workspace.run(AUDIT, f"on_{d}", device=d, quiet=True) for d in ("cpu", "gpu")]
    errors = [run.table("map").select("quantisation_error") for run in runs]
    assert_frame_equal(*errors, rel_tol=0.01)


@pytest.mark.gpu
def test_only_the_worker_with_the_card_needs_one(simulated, tmp_path):
    """The user's machine, the scheduler and the other worker see no GPU."""
    simulated.load(simulate_snp(tmp_path / "snp", features=50_000), "snp")
    (port,) = free_ports(1)
    address = f"tcp://127.0.0.1:{port}"
    plain, card = Host(tmp_path / "plain", CUDA_VISIBLE_DEVICES=""), Host(tmp_path / "card")
    with closing(plain), closing(card):
        plain.scheduler(port)
        plain.worker(address)
        card.worker(address, "--resources", "GPU=1", "--memory-limit", "8GB")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        for job, table in ((AUDIT, "map"), (SMALL_JOB, "metrics")):
            root, name = str(simulated.store.root), job["study"]
            submit = f"submit({job}, '{name}', scheduler='{address}', device='gpu').wait()"
            done = plain.python("-c", f"import nosomap; nosomap.Workspace({root!r}).{submit}")
            assert done.returncode == 0, done.stderr
            embedded = simulated.run(job, f"{name}_here", device="gpu", quiet=True)
            assert_frame_equal(simulated.result(name).table(table), embedded.table(table))


def test_without_a_gpu_nothing_runs(simulated, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(NosomapError, match=r"cannot run --device gpu.*CuPy cannot be imported"):
        simulated.run(SMALL_JOB, device="gpu")
    assert simulated.list()["name"].to_list() == ["sim"]
