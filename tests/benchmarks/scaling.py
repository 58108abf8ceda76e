"""Ten times the data, and twice the workers."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import dask.array as da
import numpy as np
from audit import SNPS, intensities, intensity_block
from clinical import MIMIC_IV_PATIENTS
from distributed import Client, LocalCluster, get_task_stream, wait
from threadpoolctl import threadpool_limits
from timing import Result, fastest, nosomap, peak_megabytes

from nosomap import FeatureSOM, KernelDensity, Workspace, simulate_expression, simulate_mimic
from nosomap.compute.threads import as_task

NODES = (8, 64)
BYTES_PER_SECOND = 1.25e8  # a gigabit link, through which everything is taken to pass
SECONDS_PER_TASK = 1e-3  # the scheduler's


@contextmanager
def workers(count):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _loopback_bytes():
    with open("/proc/net/dev") as devices:
        return next(int(line.split()[1]) for line in devices if line.split()[0] == "lo:")


def _traced(client, call):
    """(seconds, a note): the tasks' times, the serial share, the bytes moved and a projection.

    Serial time is that in which no task ran. Each stretch between such times is spread over the
    nodes, and can be no shorter than its longest task.
    """
    before, started = _loopback_bytes(), time.time()
    with get_task_stream(client) as stream:
        value = call()
    seconds, moved = time.time() - started, _loopback_bytes() - before
    spans = sorted(
        (step["start"], step["stop"])
        for task in stream.data
        for step in task["startstops"]
        if step["action"] == "compute"
    )
    stretches, busy, end = [], 0, 0
    for start, stop in spans:
        if start > end + 0.02 or not stretches:
            stretches.append([])
        stretches[-1].append(stop - start)
        busy, end = busy + max(stop - max(start, end), 0), max(end, stop)
    serial = max(seconds - busy, 0)
    fixed = serial + moved / BYTES_PER_SECOND + len(spans) * SECONDS_PER_TASK
    projected = [fixed + sum(max(sum(s) / nodes, max(s)) for s in stretches) for nodes in NODES]
    note = (
        f"{len(spans)} tasks of {sum(map(sum, stretches)):.0f} s in all, {serial / seconds:.1%} "
        f"serial, {moved / 1e6:.0f} MB moved; projected for {NODES} nodes: "
        + ", ".join(f"{each:.3g} s" for each in projected)
    )
    return seconds, note, value


def population(scratch):
    job = scratch / "population.toml"
    job.write_text(
        'study = "diagnosis"\ndata = "mimic"\ncohort.cases = "bipolar"\nevaluation.repeats = 2'
    )
    for times in (10, 1):
        workspace = scratch / f"population{times}"
        files = simulate_mimic(scratch / f"mimic{times}", times * MIMIC_IV_PATIENTS, seed=12)
        with workers(2) as client:
            on = "--scheduler", client.scheduler.address
            ((seconds, _),) = fastest(
                lambda w=workspace, f=files, on=on: nosomap(w, "load", f, "--name", "mimic", *on),
                rounds=1,
            )
            peak = max(client.run(peak_megabytes).values())
            yield Result(f"load on a worker, {times} x MIMIC-IV", seconds, megabytes=peak)
        with workers(2) as client:
            on = "--scheduler", client.scheduler.address
            seconds, note, driver = _traced(
                client, lambda w=workspace, on=on: nosomap(w, "run", job, *on)
            )
            peak = max(client.run(peak_megabytes).values())
        what = f"run diagnosis, {times} x MIMIC-IV, two 2 GB workers"
        yield Result(what, seconds, megabytes=peak, note=f"driver {driver:.0f} MB; {note}")


def _som(X):
    return FeatureSOM(epochs=20, full_epochs=20, tol=0, random_state=0).fit(X)


def _kde(queries):
    points = np.random.default_rng(0).normal(size=(40_000, 160))
    return KernelDensity(kernel="exponential", bandwidth=0.2).fit(points).score_samples(queries)


def _response(workspace, name, **where):
    job = {"study": "response", "data": "series", "label": "responder", "positive": "YES"}
    job |= {"where": "time_point = 'baseline'", "evaluation": {"repeats": 200, "permutations": 0}}
    workspace = Workspace(workspace)
    run = workspace.run(job, name, quiet=True, **where)
    (line,) = (line for line in workspace.logs(name) if " replicates " in line)
    workspace.remove(run.name)
    return float(line.split()[-2])


def _alone(stage, workspace, name, barrier):
    """The seconds that one process takes for the whole stage, with no scheduler."""
    with threadpool_limits(1):
        if stage == "bootstrap":
            barrier.wait()
            return _response(workspace, name, workers=1)
        data = (
            intensities(SNPS, 0)
            if stage == "fSOM"
            else np.random.default_rng(1).normal(size=(96_000, 160))
        )
        barrier.wait()
        return fastest(lambda: as_task(_som if stage == "fSOM" else _kde, data), rounds=1)[0][0]


def _warm():
    for module in ("methods.som", "methods.kde", "studies.response.stages"):
        import_module(f"nosomap.{module}")


def _on_workers(stage, workspace, client):
    if stage == "bootstrap":
        address = client.scheduler.address
        client.run(_warm)
        _, note, seconds = _traced(
            client, lambda: _response(workspace, "shared", scheduler=address)
        )
        return seconds, note
    if stage == "fSOM":
        chunks = da.core.normalize_chunks((203, -(-SNPS // 8)), (203, SNPS))
        data = da.map_blocks(intensity_block, chunks=chunks, meta=np.empty((0, 0), np.float32))
    else:
        data = da.random.default_rng(1).normal(size=(96_000, 160), chunks=(6_000, -1))
    wait(data := data.persist())
    client.run(_warm)
    with threadpool_limits(1):
        return _traced(client, lambda: _som(data) if stage == "fSOM" else _kde(data).compute())[:2]


def two_workers(scratch):
    """Two cores seldom give twice the speed, so two independent processes set the standard."""
    workspace, spawn = scratch / "scaling", multiprocessing.get_context("spawn")
    Workspace(workspace).load(simulate_expression(scratch / "series", seed=12), "series")
    for stage in ("fSOM", "KDE", "bootstrap"):
        alone, shared = {}, {}
        for count in (1, 2):
            with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
                barrier = manager.Barrier(count)
                runs = [
                    pool.submit(_alone, stage, workspace, f"p{k}", barrier) for k in range(count)
                ]
                alone[count] = np.mean([run.result() for run in runs])
            with workers(count) as client:
                shared[count] = _on_workers(stage, workspace, client)
        possible, reached = 2 * alone[1] / alone[2], shared[1][0] / shared[2][0]
        note = f"{reached / possible:.0%} of two processes' {possible:.2f}; {shared[2][1]}"
        yield Result(f"{stage}, two workers", shared[2][0], "one worker", shared[1][0], note=note)


BENCHMARKS = [two_workers, population]
