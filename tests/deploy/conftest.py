"""Runs the deployment files' own commands as processes on loopback."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, Security

from nosomap.compute.certificates import make_certificates, security_of

DEPLOY = Path(__file__).parents[2] / "deploy"
MOUNT = "/etc/nosomap/tls"
PATIENCE = 120


class Site:
    """Stands in for containers: each process sees only the certificates that are mounted in it."""

    def __init__(self, folder):
        self.folder = folder
        self.tls = make_certificates(folder / "our keys")
        self.processes = []
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "TMPDIR": str(folder),
        }
        self.moved = {"0.0.0.0": "127.0.0.1"}

    def move_port(self, port):
        """A free port in the place of `port`. SeaweedFS also takes the one 10,000 higher."""
        for free in range(12_000 + os.getpid() % 5_000 + len(self.moved) * 20, 20_000):
            with socket.socket() as low, socket.socket() as high, suppress(OSError):
                low.bind(("127.0.0.1", free))
                high.bind(("127.0.0.1", free + 10_000))
                self.moved[str(port)] = str(free)
                return free
        raise AssertionError("no port is free")

    def start(self, command, environment, mounted=None):
        home = self.folder / f"process-{len(self.processes)}"
        (home / "tls").mkdir(parents=True)
        settings = dict(self.environment)
        if mounted is not None:
            for name, target in mounted.items():
                shutil.copy(self.tls / name, home / "tls" / Path(target).relative_to(MOUNT))
            (home / "dask.yaml").write_text(self._move((DEPLOY / "dask.yaml").read_text(), home))
            settings["DASK_CONFIG"] = str(home / "dask.yaml")
            command = [self._move(word, home) for word in command]
            environment = {name: self._move(value, home) for name, value in environment.items()}
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=home,
                env=settings | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def _move(self, text, home):
        pieces = text.split(MOUNT)
        pattern = "|".join(map(re.escape, self.moved))
        moved = (re.sub(pattern, lambda found: self.moved[found[0]], piece) for piece in pieces)
        return str(home / "tls").join(moved)

    def client(self, address, workers=1):
        client = Client(
            address, security=security_of(self.tls), timeout=PATIENCE, set_as_default=False
        )
        client.wait_for_workers(workers, timeout=PATIENCE)
        return client

    def check_tasks_can_submit_tasks(self, client, **placement):
        def driver():
            from distributed import worker_client

            with worker_client() as inner:
                return sum(inner.gather(inner.map(abs, range(-10, 0), pure=False)))

        assert client.submit(driver, pure=False, **placement).result(PATIENCE) == 55

    def check_strangers_are_refused(self, client):
        """Every port of the scheduler and the workers wants a certificate, or serves nothing."""
        other = security_of(make_certificates(self.folder / "other"))
        other.tls_ca_file = str(self.tls / "ca.pem")
        address = client.scheduler.address
        for target, security in [(address, other), (address.replace("tls:", "tcp:"), Security())]:
            with pytest.raises(OSError, match=r"Timed out|closed|SSL|Errno"):
                Client(target, security=security, timeout=1, set_as_default=False)

        workers = client.scheduler_info(n_workers=-1)["workers"]
        members = [address, *workers, *(worker["nanny"] for worker in workers.values())]
        assert all(member.startswith("tls://") for member in members)
        for member in members:
            self.check_certificate_is_demanded(int(member.rpartition(":")[2]))

        def http_port(dask_scheduler=None, dask_worker=None):
            return (dask_scheduler or dask_worker).http_server.port

        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for port in [client.run_on_scheduler(http_port), *client.run(http_port).values()]:
            for page in ("", "health", "metrics", "json/identity.json", "info/main/logs.html"):
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    opener.open(f"http://127.0.0.1:{port}/{page}", timeout=PATIENCE)

    def check_certificate_is_demanded(self, port):
        context = ssl.create_default_context(cafile=self.tls / "ca.pem")
        context.set_alpn_protocols(["h2", "http/1.1"])
        with (
            socket.create_connection(("127.0.0.1", port), PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname="127.0.0.1") as anonymous,
            pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
        ):
            # In TLS 1.3 the refusal arrives after the client's side of the handshake.
            anonymous.recv(1)

    def close(self):
        for process in self.processes:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for log in sorted(self.folder.glob("process-*/log")):
            print(log, log.read_text()[-3000:], file=sys.stderr)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def program():
    """The path of a program that the test cannot do without."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        return path

    return find
