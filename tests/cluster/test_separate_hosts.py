"""A scheduler, three workers, object storage and a laptop, each in a network namespace."""

import shutil
from pathlib import Path

import pytest

from hosts import BUCKET, Network, until
from nosomap import Workspace
from nosomap.compute.certificates import make_certificates

WORKERS = ("one", "two", "three")
WORKSPACE = f"s3://{BUCKET}/workspace"
FETCH = f"import s3fs; s3fs.S3FileSystem().get('{WORKSPACE}/', 'fetched/', recursive=True)"
SUBMIT_AND_FIND_DRIVER = """
import nosomap, os, sys, time
job = nosomap.Workspace().submit("diagnosis.toml", "parted", scheduler=sys.argv[1])
while (status := job.status()).stage in ("", "definition", "eligibility"):
    assert status.is_live
    time.sleep(0.05)
print(status.machine, flush=True)
os._exit(0)
"""


@pytest.fixture(scope="module")
def network(tmp_path_factory, undisturbed):
    network = Network(tmp_path_factory.mktemp("hosts"))
    try:
        settings = {
            "AWS_ENDPOINT_URL": network.host("storage").object_store(),
            "NOSOMAP_WORKSPACE": WORKSPACE,
            "NOSOMAP_LOST_SECONDS": "15",
            "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "15s",
        }
        certificates = make_certificates(tmp_path_factory.mktemp("authority") / "tls")
        deployed = (Path(__file__).parents[2] / "deploy/dask.yaml").read_text()
        for name in ("scheduler", *WORKERS):
            host = network.host(name, DASK_CONFIG="dask.yaml", **settings)
            shutil.copytree(certificates, host.folder / "tls")
            (host.folder / "dask.yaml").write_text(
                deployed.replace("/etc/nosomap", str(host.folder))
            )
        network.address = f"tls://{network.hosts['scheduler'].address}:8786"
        network.hosts["scheduler"].scheduler(8786)
        for name in WORKERS:
            network.hosts[name].worker(network.address)
        laptop = network.host("laptop", NOSOMAP_TLS="tls", XDG_CACHE_HOME="cache", **settings)
        shutil.copytree(certificates, laptop.folder / "tls")
        undisturbed.copy_files(laptop.folder)
        for name in ("sim", "snp", "expression"):
            laptop.nosomap("load", name, "--name", name)
        for name in WORKERS:
            until(lambda name=name: "Registered to" in log(network, name))
        yield network
    finally:
        network.close()


def log(network, name):
    return (network.hosts[name].folder / "output.log").read_text()


def fetched(network):
    laptop = network.hosts["laptop"]
    shutil.rmtree(laptop.folder / "fetched", ignore_errors=True)
    assert not laptop.python("-c", FETCH).returncode
    return Workspace(laptop.folder / "fetched")


def test_every_study_gives_the_embedded_results(network, undisturbed):
    laptop = network.hosts["laptop"]
    listed = network.hosts["one"].python("-c", "import os; print(*os.listdir('..'))")
    assert listed.stdout == "one\n"
    for study in ("audit", "response"):
        laptop.nosomap("submit", f"{study}.toml", "--scheduler", network.address)
    laptop.nosomap("run", "diagnosis.toml", "--scheduler", network.address)
    for study in ("audit", "response"):
        assert "Report: " in network.hosts["scheduler"].nosomap(
            "wait", study, XDG_CACHE_HOME="cache"
        )
    workspace = fetched(network)
    for study in ("diagnosis", "audit", "response"):
        undisturbed.assert_equalled(workspace, study)


def test_a_folder_that_only_the_laptop_has_is_refused(network):
    laptop = network.hosts["laptop"]
    laptop.nosomap("load", "sim", "--name", "sim", "-w", "local")
    submit = "submit", "diagnosis.toml", "--scheduler", network.address, "-w", "local"
    assert "cannot see the workspace" in laptop.nosomap(*submit, code=2)


def test_a_client_without_our_certificate_is_refused(network):
    laptop, address = network.hosts["laptop"], network.hosts["scheduler"].address
    submit = "submit", "diagnosis.toml", "--name", "refused", "--scheduler"
    plain = laptop.nosomap(*submit, f"tcp://{address}:8786", code=2, NOSOMAP_TLS="")
    assert "No Dask scheduler answers" in plain
    # This client trusts the cluster, and shows it a certificate of another authority, or none.
    strange = make_certificates(laptop.folder / "strange")
    connect = """
import distributed, sys
own = dict(tls_client_cert=f"{sys.argv[2]}/client.pem", tls_client_key=f"{sys.argv[2]}/client.key")
security = distributed.Security(tls_ca_file="tls/ca.pem", **own)
context = security.get_connection_args("client")["ssl_context"] if sys.argv[2] else None
if context is None:
    import ssl
    context = ssl.create_default_context(cafile="tls/ca.pem")
    context.check_hostname = False
security.__class__.get_connection_args = lambda *_: {"ssl_context": context}
print(len(distributed.Client(sys.argv[1], security=security, timeout=3).nthreads()))
"""
    assert laptop.python("-c", connect, network.address, "tls").stdout == "3\n"
    for shown in (strange, ""):
        refused = laptop.python("-c", connect, network.address, shown)
        assert refused.stdout == ""
        assert "CommClosedError" in refused.stderr


def test_a_job_outlasts_a_partition_of_its_driver(network, undisturbed):
    laptop = network.hosts["laptop"]
    found = laptop.python("-c", SUBMIT_AND_FIND_DRIVER, network.address)
    assert found.returncode == 0, found.stderr
    machine = found.stdout
    (driver,) = (name for name in WORKERS if namespace_of(network.hosts[name]) in machine)
    network.plug(driver, False)
    until(lambda: laptop.nosomap("logs", "parted").count("Started on") > 1, pause=1)
    network.plug(driver, True)  # The first driver comes back, and must stand down.
    laptop.nosomap("wait", "parted")
    assert "eligibility  kept" in laptop.nosomap("logs", "parted")
    undisturbed.assert_equalled(fetched(network), "diagnosis", "parted")


def namespace_of(host):
    return str(Path(f"/proc/{host.processes[0].pid}/ns/pid_for_children").readlink())
