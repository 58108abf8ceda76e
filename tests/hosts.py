"""Real servers for the cluster tests: on loopback, or as hosts in network namespaces."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

BUCKET = "studies"
_MAKE_BUCKET = f"""
import s3fs
storage = s3fs.S3FileSystem(config_kwargs={{"retries": {{"total_max_attempts": 1}}}})
storage.makedirs("{BUCKET}", exist_ok=True)
storage.pipe("{BUCKET}/ready", b"x" * 100_000)
"""


def require(met, reason):
    if not met:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def until(condition, seconds=120, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return found


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Host:
    """Starts processes, and kills them all at the end. `prefix` puts them somewhere."""

    def __init__(self, folder, address="127.0.0.1", prefix=(), **environment):
        folder.mkdir(exist_ok=True)
        self.folder, self.address, self.prefix = folder, address, list(prefix)
        self.environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment}
        self.processes = []

    def start(self, *command):
        with (self.folder / "output.log").open("ab") as log:
            self.processes.append(
                subprocess.Popen(
                    [*self.prefix, *map(str, command)],
                    cwd=self.folder,
                    env=self.environment,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
        return self.processes[-1]

    def python(self, *arguments, **environment):
        command = [*self.prefix, sys.executable, *map(str, arguments)]
        settings = {**self.environment, **environment}
        return subprocess.run(
            command, cwd=self.folder, env=settings, capture_output=True, text=True, timeout=400
        )

    def nosomap(self, *arguments, code=0, **environment):
        done = self.python("-m", "nosomap", *arguments, **environment)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def scheduler(self, port):
        local = "--host", self.address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
        return self.start(sys.executable, "-m", "dask", "scheduler", "--port", port, *local)

    def worker(self, scheduler, *options):
        local = "--host", self.address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
        alone = "--no-nanny", "--nthreads", 1, "--memory-limit", "2GB"
        return self.start(
            sys.executable, "-m", "dask", "worker", scheduler, *local, *alone, *options
        )

    def object_store(self):
        """Start SeaweedFS with one bucket, and return its endpoint."""
        require(shutil.which("weed"), "SeaweedFS's weed is not on PATH")
        keys = [{"accessKey": "dummy", "secretKey": "dummy"}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{s}.port{grpc}" for s in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.start(
            *("weed", "server", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-dir=."),
            *(f"-ip={self.address}", "-master.telemetry=false", "-master.volumeSizeLimitMB=200"),
            *("-volume.max=40", "-volume.minFreeSpace=100MiB", "-master.raftHashicorp"),
            *(f"-{name}={port}" for name, port in ports.items()),
        )
        endpoint = f"http://{self.address}:{ports['s3.port']}"
        until(lambda: not self.python("-c", _MAKE_BUCKET, AWS_ENDPOINT_URL=endpoint).returncode)
        return endpoint

    def close(self):
        for process in self.processes:
            kill(process)


def kill(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Network:
    """Hosts that share a bridge, and no folder, process table or loopback interface.

    Their addresses are in the loopback range, and nothing joins the bridge to this machine's own
    network. Each sees only its own folder below `folder`.
    """

    def __init__(self, folder):
        require(os.geteuid() == 0 and shutil.which("ip"), "namespaces need root and iproute2")
        self.folder, self.hosts = folder, {}
        self.switch = f"nosomap{os.getpid()}"
        _ip("netns", "add", self.switch)
        _ip("-n", self.switch, "link", "add", "bridge", "up", "type", "bridge")

    def host(self, name, **environment):
        space, address = f"{self.switch}-{name}", f"127.77.0.{len(self.hosts) + 1}"
        _ip("netns", "add", space)
        _ip("-n", self.switch, "link", "add", name, "type", "veth", "peer", "eth0", "netns", space)
        _ip("-n", self.switch, "link", "set", name, "master", "bridge", "up")
        routed = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"
        _ip("netns", "exec", space, "sh", "-c", routed)
        for command in (
            "link set lo up",
            "address del 127.0.0.1/8 dev lo",
            "address add 127.0.0.1/32 dev lo",
            f"address add {address}/24 dev eth0 scope link",
            "link set eth0 up",
        ):
            _ip("-n", space, *command.split())
        # The working directory stays open while an empty file system hides the other hosts'.
        hide = 'mount -t tmpfs none "$0" && mkdir "$1" && mount -c --bind . "$1" && cd "$1"'
        folder = self.folder / name
        prefix = (
            *("ip", "netns", "exec", space, "unshare", "--pid", "--fork", "--mount-proc"),
            *("sh", "-c", f'{hide} && shift && exec "$@"', self.folder, folder),
        )
        self.hosts[name] = Host(folder, address, prefix, TMPDIR=str(folder), **environment)
        return self.hosts[name]

    def plug(self, name, plugged):
        """Without its bridge, a host's packets vanish, and no connection is reset."""
        _ip(
            "-n",
            self.switch,
            "link",
            "set",
            name,
            *(("master", "bridge") if plugged else ("nomaster",)),
        )

    def close(self):
        for name, host in self.hosts.items():
            host.close()
            _ip("netns", "del", f"{self.switch}-{name}")
        _ip("netns", "del", self.switch)


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)
