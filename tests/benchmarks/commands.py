"""Every command as a whole process, with default jobs on simulated data."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from inputs import MIMIC_IV_PATIENTS, PROBES, SEED, SNPS, workers
from timing import compared, nosomap, python

from nosomap import Workspace
from nosomap.studies.ready_jobs import ready_jobs

BARE_QUERY = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())"
COUNTS = "SELECT code, count(DISTINCT subject_id) FROM {} GROUP BY ALL ORDER BY 2 DESC LIMIT 5"
FETCH = "import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])"
STUDIES = {
    "diagnosis": ("mimic", "patients", (20_000, MIMIC_IV_PATIENTS)),
    "audit": ("snp", "features", (20_000, SNPS)),
    "response": ("expression", "features", (5_000, PROBES)),
}


def timed(what, workspace, *arguments, peers=None, rounds=5):
    return compared(what, lambda: nosomap(workspace, *arguments), peers, rounds)[0]


def start_up(scratch):
    empty, numbers = scratch / "empty", count()
    for arguments in (["--help"], ["init", "diagnosis"], ["list"]):
        yield timed(arguments[0], empty, *arguments)
    floor = {"bare DuckDB": lambda: python("-c", BARE_QUERY, "SELECT 1")}
    yield timed("sql, SELECT 1", empty, "sql", "SELECT 1", peers=floor)
    yield compared(
        "certificates", lambda: nosomap(empty, "certificates", scratch / f"tls{next(numbers)}")
    )[0]
    yield timed("demo", scratch / "demo", "demo", rounds=1)


def _study(scratch, study):
    kind, unit, sizes = STUDIES[study]
    (job := scratch / "job.toml").write_text(ready_jobs()[study])
    for size in sizes:
        folder, of = scratch / str(size), f"{study}, {size:,} {unit}"
        workspace, files = folder / "workspace", folder / "files"

        def command(what, *arguments, of=of, workspace=workspace, **how):
            return timed(f"{what}: {of}", workspace, *arguments, **how)

        yield command(
            "simulate", "simulate", kind, files, f"--{unit}", size, "--seed", SEED, rounds=1
        )
        nosomap(workspace, "simulate", kind, folder / "new", f"--{unit}", size, "--seed", SEED + 1)
        path, new = (next(each.glob("*series_matrix*"), each) for each in (files, folder / "new"))
        yield command("load", "load", path, "--name", kind, rounds=1)
        if study == "diagnosis":
            stored = Workspace(workspace).store.get(kind, "dataset").files("diagnoses")
            bare = COUNTS.format(f"read_parquet({list(map(str, stored))})")
            floor = {"bare DuckDB": partial(python, "-c", BARE_QUERY, bare)}
            yield command("sql, commonest codes", "sql", COUNTS.format("diagnoses"), peers=floor)
            yield command("cohort", "cohort", job, "--name", "cohort", rounds=1)
        yield command("run", "run", job, rounds=1)
        yield command("run again", "run", job)
        yield command("report", "report", "job")
        (Workspace(workspace).result("job").report()).unlink()
        yield command("report, drawn anew", "report", "job", rounds=1)
        yield command("export", "export", "job", folder / "paper", rounds=1)
        nosomap(workspace, "load", new, "--name", "other")
        yield command("predict", "predict", "job", "other", "-o", folder / "scores.csv", rounds=1)
        yield command("remove", "remove", kind, rounds=1)
        shutil.rmtree(folder)


def diagnosis(scratch):
    return _study(scratch, "diagnosis")


def audit(scratch):
    return _study(scratch, "audit")


def response(scratch):
    return _study(scratch, "response")


def cluster(scratch):
    (job := scratch / "job.toml").write_text(ready_jobs()["diagnosis"])
    for size in STUDIES["diagnosis"][2]:
        workspace, files = scratch / f"workspace{size}", scratch / f"files{size}"
        nosomap(workspace, "simulate", "mimic", files, "--patients", size, "--seed", SEED)
        nosomap(workspace, "load", files, "--name", "mimic")
        with workers(2) as client:
            submit = "submit", job, "--scheduler", client.scheduler.address
            steps = [submit, *([verb, "job"] for verb in ("status", "logs", "cancel"))]
            for arguments in steps:
                yield timed(f"{arguments[0]}: {size:,} patients", workspace, *arguments, rounds=1)
            nosomap(workspace, *submit, "--set", "evaluation={repeats=1, models=['count']}")
            nosomap(workspace, "wait", "job")
            yield timed(f"wait, for a finished job: {size:,} patients", workspace, "wait", "job")


def download(scratch):
    (served := scratch / "series/GSEnnn/GSE1/matrix").mkdir(parents=True)
    handler = partial(SimpleHTTPRequestHandler, directory=scratch)
    SimpleHTTPRequestHandler.log_message = lambda *arguments: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = os.environ["NOSOMAP_GEO_URL"] = f"http://127.0.0.1:{server.server_port}"
        numbers, file = count(), served / "GSE1_series_matrix.txt.gz"
        for size in STUDIES["response"][2]:
            nosomap(scratch, "simulate", "expression", scratch / str(size), "--features", size)
            next((scratch / str(size)).glob("*series_matrix*")).replace(file)
            url = f"{site}/{file.relative_to(scratch)}"
            yield compared(
                f"download: {file.stat().st_size / 1e6:.0f} MB from loopback",
                lambda: nosomap(scratch, "download", "GSE1", "-o", scratch / f"c{next(numbers)}"),
                {"urllib": partial(python, "-c", FETCH, url, scratch / "fetched")},
            )[0].noting("it also checks that the file is whole")


BENCHMARKS = [start_up, diagnosis, audit, response, cluster, download]
