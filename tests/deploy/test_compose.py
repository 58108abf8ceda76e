import json
import re
import subprocess
from pathlib import Path

import fsspec
import psutil
import pytest

from records import SMALL_TOML

COMPOSE = Path(__file__).parents[2] / "deploy" / "compose"


@pytest.fixture
def variables(site, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (site.folder / "objects").mkdir()
    return {
        "NOSOMAP_TLS": str(site.tls),
        "NOSOMAP_STORAGE": str(site.folder / "objects"),
        "NOSOMAP_USER": "1000:1000",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    }


@pytest.fixture
def resolve(program):
    """What Compose makes of both files. It needs no Docker engine for that."""
    files = ["-f", COMPOSE / "compose.yaml", "-f", COMPOSE / "gpu.yaml"]
    command = [program("docker-compose"), *files, "config", "--format=json"]
    return lambda variables: subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.fixture
def model(resolve, variables):
    done = resolve(variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture
def start(site, model, variables):
    site.moved |= {
        "//scheduler:": "//127.0.0.1:",
        "//storage:": "//127.0.0.1:",
        "/data": variables["NOSOMAP_STORAGE"],
        "/opt/make_bucket.py": str(COMPOSE / "make_bucket.py"),
    }

    def start_service(name):
        service = model["services"][name]
        mounted = {
            Path(model["secrets"][secret["source"]]["file"]).name: secret["target"]
            for secret in service["secrets"]
        }
        command = (service.get("entrypoint") or []) + service["command"]
        return site.start(command, service.get("environment", {}), mounted)

    return start_service


def test_no_variable_has_a_default_that_could_be_unsafe(resolve, variables):
    for name in variables:
        done = resolve({other: value for other, value in variables.items() if other != name})
        assert done.returncode
        assert name in done.stderr


def test_only_the_two_tls_ports_are_published_and_on_loopback(model):
    assert {
        (name, port["host_ip"], port["target"])
        for name, service in model["services"].items()
        for port in service.get("ports", [])
    } == {("scheduler", "127.0.0.1", 8786), ("storage", "127.0.0.1", 8333)}


def test_nothing_else_listens_beyond_its_container(model):
    words = {word for service in model["services"].values() for word in service["command"]}
    assert {word for word in words if re.match(r"-.*(host|ip|bind|address)=", word)} == {
        "--host=0.0.0.0",
        "--dashboard-address=127.0.0.1:0",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.ip.bind=0.0.0.0",
    }


def test_the_gpu_worker_gets_one_card_and_cupy(model):
    worker = model["services"]["gpu-worker-0"]
    assert worker["build"]["args"]["EXTRA"] == "gpu"
    assert worker["deploy"]["replicas"] == 1
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["0"]


def test_the_services_form_a_cluster_that_admits_only_its_members(site, start, program):
    program("weed")
    scheduler_port, s3_port, *_ = map(site.move_port, (8786, 8333, 9333, 8080, 8888))
    storage, bucket, *_ = map(start, ("storage", "bucket", "scheduler", "worker", "gpu-worker-0"))
    assert bucket.wait(180) == 0

    def write():
        with fsspec.open("s3://nosomap/workspace/greeting", "wb") as file:
            file.write(b"from a worker")

    with site.client(f"tls://127.0.0.1:{scheduler_port}", workers=2) as client:
        site.check_tasks_can_submit_tasks(client, resources={"GPU": 1})
        site.check_strangers_are_refused(client)
        client.submit(write).result(120)
    assert start("bucket").wait(180) == 0

    def read(secret):
        return fsspec.filesystem(
            "s3",
            endpoint_url=f"https://127.0.0.1:{s3_port}",
            client_kwargs={"verify": str(site.tls / "ca.pem")},
            config_kwargs={"client_cert": str(site.tls / "client.key")},
            **({"key": "dummy", "secret": secret} if secret else {"anon": True}),
        ).cat_file("nosomap/workspace/greeting")

    assert read("dummy-secret") == b"from a worker"
    for secret in ("wrong", None):
        with pytest.raises(PermissionError):
            read(secret)
    for port in (s3_port, s3_port + 10_000):
        site.check_certificate_is_demanded(port)
    listening = [c.laddr for c in psutil.Process(storage.pid).net_connections() if not c.raddr]
    # S3, the master, the volume server and the filer, each with a gRPC port.
    assert [address.ip for address in listening] == ["127.0.0.1"] * 8


@pytest.mark.cluster
def test_a_job_runs_with_the_manuals_settings(site, start, program, simulated_files):
    program("weed")
    scheduler_port, s3_port, *_ = map(site.move_port, (8786, 8333, 9333, 8080, 8888))
    _, bucket, *_ = map(start, ("storage", "bucket", "scheduler", "worker"))
    assert bucket.wait(180) == 0
    site.client(f"tls://127.0.0.1:{scheduler_port}").close()
    laptop = site.folder / "nosomap-cluster"
    laptop.mkdir()
    # The path is relative, so a task that named the client's key would fail, as in a container.
    (laptop / "keys").symlink_to(site.tls)
    manual = (COMPOSE.parents[1] / "docs" / "deploy.md").read_text(encoding="utf-8")
    (settings,) = re.findall(r"^```sh\n(mkdir .*?)^```", manual, re.M | re.S)
    (laptop / "job.toml").write_text(SMALL_TOML)
    script = f"""{settings}
        export AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy-secret
        export AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=https://127.0.0.1:{s3_port}
        nosomap load '{simulated_files}' --name sim
        nosomap submit job.toml --name study --scheduler tls://127.0.0.1:{scheduler_port}
        nosomap wait study
        nosomap sql 'SELECT count(*) > 0 AS finished FROM study.metrics' --format csv
    """
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=laptop,
        env=site.environment | {"NOSOMAP_TLS": "keys"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[-2:] == ["finished", "true"]
