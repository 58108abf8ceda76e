"""Ten times the data, and twice the workers."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module

import dask.array as da
import numpy as np
from distributed import get_task_stream, wait
from inputs import MIMIC_IV_PATIENTS, SAMPLES, SEED, SNPS, intensities, intensity_block, workers
from threadpoolctl import threadpool_limits
from timing import Result, nosomap, once, peak_megabytes

from nosomap import FeatureSOM, KernelDensity, Workspace, simulate_expression, simulate_mimic
from nosomap.compute.threads import as_task
from nosomap.storage.matrix import block_rows

NODES = (8, 64)
REPLICATES = 400
BYTES_PER_SECOND = 1.25e8  # a gigabit link, through which everything is taken to pass
SECONDS_PER_TASK = 1e-3  # the scheduler's


def _loopback_bytes():
    with open("/proc/net/dev") as devices:
        return next(int(line.split()[1]) for line in devices if line.split()[0] == "lo:")


def _traced(client, call, blocks=None, task_bytes=0):
    """(seconds, a note): the tasks' times, the serial share, the bytes moved and a projection.

    Serial time is that in which no task ran. Each stretch between such times is spread over the
    nodes, and can be no shorter than its longest task. Passes over `blocks` are dealt out anew,
    and each further node then adds a task of `task_bytes` to each.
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
    work, talk = sum(map(sum, stretches)), moved / BYTES_PER_SECOND + len(spans) * SECONDS_PER_TASK

    def spread(nodes):
        if not blocks:
            return sum(max(sum(each) / nodes, max(each)) for each in stretches)
        further = len(spans) * (min(nodes, blocks) / len(client.nthreads()) - 1)
        per_task = task_bytes / BYTES_PER_SECOND + SECONDS_PER_TASK
        return work * -(-blocks // nodes) / blocks + further * per_task

    projected = [serial + talk + spread(nodes) for nodes in NODES]
    note = (
        f"{len(spans)} tasks of {work:.0f} s in all, {serial / seconds:.1%} "
        f"serial, {moved / 1e6:.0f} MB moved; projected for {NODES} nodes: "
        + ", ".join(f"{each:.3g} s" for each in projected)
    )
    return seconds, note, value


def population(scratch):
    job = scratch / "population.toml"
    job.write_text('study = "diagnosis"\ndata = "mimic"\ncohort.cases = "bipolar"')
    for times in (10, 1):
        workspace = scratch / f"population{times}"
        files = simulate_mimic(scratch / f"mimic{times}", times * MIMIC_IV_PATIENTS, seed=SEED)
        with workers(2) as client:
            on = "--scheduler", client.scheduler.address
            seconds, _ = once(partial(nosomap, workspace, "load", files, "--name", "mimic", *on))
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


def _blocks(features, size):
    chunks = da.core.normalize_chunks((SAMPLES, size), (SAMPLES, features))
    return da.map_blocks(intensity_block, chunks=chunks, meta=np.empty((0, 0), np.float32))


def som_beyond_memory(scratch):
    """Its 5.1 GB are more than the workers have, so each pass makes the blocks again."""
    with workers(2) as client:
        seconds, som = once(lambda: FeatureSOM(random_state=0).fit(_blocks(10 * SNPS, 50_000)))
        peak = max(client.run(peak_megabytes).values())
    note = f"errors {som.quantisation_error_:.1f}, {som.topographic_error_:.3f}"
    what = f"FeatureSOM, 203 x {10 * SNPS:,}, two 2 GB workers"
    yield Result(what, seconds, megabytes=peak, note=note)


def _som(side, X):
    epochs = 8_000 // side**2
    return FeatureSOM((side, side), epochs, full_epochs=epochs, tol=0, random_state=0).fit(X)


def _density():
    points = np.random.default_rng(SEED + 1).normal(size=(40_000, 160))
    return KernelDensity(kernel="exponential", bandwidth=0.2).fit(points)


def _response(workspace, name, **where):
    job = {"study": "response", "data": "series", "label": "responder", "positive": "YES"}
    job |= {
        "where": "time_point = 'baseline'",
        "evaluation": {"repeats": REPLICATES, "permutations": 0},
    }
    workspace = Workspace(workspace)
    run = workspace.run(job, name, quiet=True, **where)
    (line,) = (line for line in workspace.logs(name) if " replicates " in line)
    workspace.remove(run.name)
    return float(line.split()[-2])


def _warm():
    for module in ("methods.som", "methods.kde", "studies.response.study", "studies.appraisal"):
        import_module(f"nosomap.{module}")
    for library in ("lightgbm", "skops.io"):
        import_module(library)


def _alone(stage, size, workspace, name, barrier):
    """The seconds that one process takes for the whole stage, with no scheduler."""
    _warm()
    with threadpool_limits(1):
        if stage == "bootstrap":
            barrier.wait()
            return _response(workspace, name, workers=1)
        rng = np.random.default_rng(SEED)
        data = intensities(SNPS) if stage == "fSOM" else rng.normal(size=(size, 160))
        work = partial(_som, size) if stage == "fSOM" else _density().score_samples
        barrier.wait()
        return once(lambda: as_task(work, data))[0]


def _in_processes(stage, size, workspace, count):
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        barrier = manager.Barrier(count)
        runs = [pool.submit(_alone, stage, size, workspace, f"p{k}", barrier) for k in range(count)]
        return np.mean([run.result() for run in runs])


def _on_workers(stage, size, workspace, count):
    """(seconds, a note)"""
    with workers(count) as client, threadpool_limits(1):
        client.run(_warm)
        if stage == "bootstrap":
            address = client.scheduler.address
            _, note, seconds = _traced(
                client, lambda: _response(workspace, "shared", scheduler=address)
            )
            return seconds, note
        rng = da.random.default_rng(SEED)
        if stage == "fSOM":
            data = _blocks(SNPS, block_rows(SAMPLES))  # as the audit cuts them
        else:
            data = rng.normal(size=(size, 160), chunks=(6_000, -1))
        wait(data := data.persist())
        if stage == "fSOM":
            # A float32 codebook out and float64 sums back, each by way of the scheduler
            task_bytes = 2 * (4 + 8) * size**2 * (SAMPLES + 1)
            return _traced(client, lambda: _som(size, data), data.npartitions, task_bytes)[:2]
        density = _density()
        return _traced(client, lambda: density.score_samples(data).compute())[:2]


def _speed_up(stage, size, unit, rounds, workspace=None):
    """Two cores seldom give twice the speed, so two independent processes set the standard."""
    alone, shared = {1: [], 2: []}, {1: [], 2: []}
    for count in (1, 2) * rounds:
        alone[count].append(_in_processes(stage, size, workspace, count))
        shared[count].append(_on_workers(stage, size, workspace, count))
    (one, _), (two, traced) = min(shared[1]), min(shared[2])
    possible = 2 * min(alone[1]) / min(alone[2])
    note = (
        f"{one / two / possible:.0%} of two processes' {possible:.2f}; one process takes "
        f"{min(alone[1]):.3g} s; {traced}"
    )
    yield Result(f"{stage}, {size:,} {unit}, two workers", two, "one worker", one, note=note)


def two_workers_som(scratch):
    return _speed_up("fSOM", 20, "units a side", rounds=3)


def longer_som(scratch):
    return _speed_up("fSOM", 40, "units a side", rounds=2)


def two_workers_kde(scratch):
    return _speed_up("KDE", 96_000, "queries", rounds=3)


def longer_kde(scratch):
    return _speed_up("KDE", 192_000, "queries", rounds=2)


def two_workers_bootstrap(scratch):
    workspace = scratch / "workspace"
    Workspace(workspace).load(simulate_expression(scratch / "series", seed=SEED), "series")
    return _speed_up("bootstrap", REPLICATES, "replicates", 2, workspace)


BENCHMARKS = [
    *(population, som_beyond_memory),
    *(two_workers_som, longer_som, two_workers_kde, longer_kde, two_workers_bootstrap),
]
