"""The GPU code: on CuPy under the `gpu` marker, and otherwise on array-api-strict.

uv run --extra gpu pytest -m gpu
"""

import sys
from importlib import import_module

import array_api_strict
import dask.array as da
import numpy as np
import pytest
from polars.testing import assert_frame_equal

from nosomap import FeatureSOM, KernelDensity, NosomapError, simulate_snp
from nosomap.compute import devices
from records import SMALL_JOB, aucs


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


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_densities_equal_the_cpus(gpu, kernel):
    points = np.random.default_rng(0).normal(size=(3_000, 160))
    queries = np.vstack([points[:50], points[:300] + 0.5])
    density = KernelDensity(kernel=kernel, bandwidth=0.2)
    expected = density.fit(points).score_samples(queries)
    found = density.fit(gpu.asarray(points)).score_samples(gpu.asarray(queries))
    np.testing.assert_allclose(devices.to_host(found), expected, rtol=0, atol=2e-4)


def test_a_map_is_as_good_as_the_cpus(gpu):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(30, 4)) @ rng.normal(size=(4, 20_000))).astype(np.float32)
    som = FeatureSOM((8, 8), random_state=0)
    expected = som.fit(X).quantisation_error_
    chunks = da.from_array(X, chunks=(-1, 6_000)).map_blocks(gpu.asarray, meta=X[:0, :0])
    for on_device in (gpu.asarray(X), chunks):
        assert som.fit(on_device).quantisation_error_ == pytest.approx(expected, rel=0.01)
        np.testing.assert_allclose(som.transform(on_device), som.codebook_.T, atol=1e-3)


def test_the_diagnosis_study_agrees_with_the_cpu(gpu, simulated):
    on_cpu = aucs(simulated.run(SMALL_JOB, quiet=True))
    run = simulated.run(SMALL_JOB, device="gpu", quiet=True)
    assert run.schema.details["device"] == "gpu"
    assert aucs(run) == pytest.approx(on_cpu, abs=0.02)


def test_the_audit_study_agrees_with_the_cpu(gpu, workspace, tmp_path):
    workspace.load(simulate_snp(tmp_path / "snp", features=3_000), "snp")
    job = {"study": "audit", "data": "snp", "label": "diagnosis", "map": {"grid": [6, 6]}}
    job |= {"self_test": {"repeats": 0}, "evaluation": {"repeats": 1, "percentages": [100]}}
    runs = [workspace.run(job, f"on_{d}", device=d, quiet=True) for d in ("cpu", "gpu")]
    errors = [run.table("map").select("quantisation_error") for run in runs]
    assert_frame_equal(*errors, rel_tol=0.01)


def test_without_a_gpu_nothing_runs(simulated, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(NosomapError, match=r"cannot run --device gpu.*CuPy cannot be imported"):
        simulated.run(SMALL_JOB, device="gpu")
    assert simulated.list()["name"].to_list() == ["sim"]
