import shutil
import ssl
import stat
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from nosomap.compute import certificates
from nosomap.compute.certificates import make_certificates, security_of
from nosomap.errors import NosomapError


@pytest.fixture
def folder(tmp_path):
    return make_certificates(tmp_path / "tls", hosts=["store.example.org", "192.0.2.7"])


def strict(purpose, authority, key):
    context = ssl.create_default_context(purpose, cafile=authority)
    context.load_cert_chain(key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def shake_hands(server_key, client_key, host="localhost"):
    """A handshake in memory, in which both sides trust the server's authority."""
    authority = server_key.parent / "ca.pem"
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = strict(ssl.Purpose.CLIENT_AUTH, authority, server_key).wrap_bio(up, down, True)
    client = strict(ssl.Purpose.SERVER_AUTH, authority, client_key).wrap_bio(down, up, False, host)
    for side in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return server.getpeercert()["subject"][0][0][1]


@pytest.mark.parametrize("client", ["scheduler", "worker", "client"])
@pytest.mark.parametrize("server", ["scheduler", "worker", "storage"])
def test_members_pass_each_others_strict_checks(folder, server, client):
    assert shake_hands(folder / f"{server}.key", folder / f"{client}.key") == f"nosomap {client}"


@pytest.mark.parametrize(("server", "client"), [("scheduler", "storage"), ("client", "worker")])
def test_a_role_cannot_take_the_other_side(folder, server, client):
    with pytest.raises(ssl.SSLCertVerificationError, match="purpose"):
        shake_hands(folder / f"{server}.key", folder / f"{client}.key")


def test_another_clusters_client_is_refused(folder, tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(folder / "scheduler.key", make_certificates(tmp_path / "other") / "client.key")


def test_the_object_store_has_the_names_that_were_asked_for(folder):
    for host in ("storage", "127.0.0.1", "store.example.org", "192.0.2.7"):
        shake_hands(folder / "storage.key", folder / "client.key", host)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(folder / "storage.key", folder / "client.key", "other.example.org")


def test_keys_are_private_and_the_authoritys_is_gone(folder):
    keys = {path.name: path for path in folder.iterdir() if "PRIVATE KEY" in path.read_text()}
    assert sorted(keys) == ["client.key", "scheduler.key", "storage.key", "worker.key"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in keys.values()} == {0o600}


def test_nothing_is_written_beside_an_existing_file(tmp_path):
    (tmp_path / "worker.key").write_text("in use")
    with pytest.raises(NosomapError, match=r"worker\.key exists"):
        make_certificates(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["in use"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"days": 0}, "days"), ({"days": 10**9}, "days"), ({"hosts": ["https://a:1"]}, "no scheme")],
)
def test_bad_arguments_leave_no_folder(tmp_path, arguments, message):
    with pytest.raises(NosomapError, match=message):
        make_certificates(tmp_path / "tls", **arguments)
    assert not (tmp_path / "tls").exists()


def test_a_file_in_the_folders_place_is_named(folder):
    with pytest.raises(NosomapError, match="Cannot write"):
        make_certificates(folder / "ca.pem")


def test_a_worker_can_be_a_client_without_the_clients_files(folder):
    (folder / "client.key").unlink()
    assert security_of(folder, "worker").get_connection_args("client")["ssl_context"]
    with pytest.raises(NosomapError, match=r"lacks client\.key"):
        security_of(folder)


@pytest.mark.parametrize(
    ("name", "message"), [("ca.pem", "different clusters"), ("client.key", "cannot be used")]
)
def test_a_file_from_another_cluster_is_named(folder, tmp_path, name, message):
    shutil.copy(make_certificates(tmp_path / "other") / name, folder)
    with pytest.raises(NosomapError, match=message):
        security_of(folder)


def test_an_expired_certificate_is_named(tmp_path, monkeypatch):
    class InTwoDays:
        @staticmethod
        def now(zone):
            return datetime.now(UTC) + timedelta(days=2)

    short, long = make_certificates(tmp_path / "a", 1), make_certificates(tmp_path / "b", 3)
    monkeypatch.setattr(certificates, "datetime", InTwoDays)
    security_of(long)
    with pytest.raises(NosomapError, match="expired"):
        security_of(short)
