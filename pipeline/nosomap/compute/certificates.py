"""Makes and reads the certificates with which a cluster's members recognise each other."""

import ipaddress
import os
import re
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from distributed import Security

from nosomap.errors import NosomapError, suggest

DASK_ROLES = ("scheduler", "worker", "client")
MAX_DAYS = 3650

_LISTENS, _CONNECTS = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH
# The object store cannot connect, so its key gives no right to run code on the cluster.
_PURPOSES = {
    "scheduler": [_LISTENS, _CONNECTS],
    "worker": [_LISTENS, _CONNECTS],
    "client": [_CONNECTS],
    "storage": [_LISTENS],
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CLOCK_SKEW = timedelta(hours=1)


def make_certificates(folder: Path, days: int = 365, hosts: Sequence[str] = ()) -> Path:
    """Write `ca.pem`, and `ROLE.pem` and `ROLE.key` for each Dask role and for `storage`.

    Dask checks no host names, but S3 clients do: `hosts` are the names and addresses of the
    object store, besides `storage` and loopback. The authority's key is discarded, so nobody
    can add a member later.
    """
    if not 1 <= days <= MAX_DAYS:
        raise NosomapError(f"Certificates last from 1 to {MAX_DAYS} days, not {days}.")
    files = _issue(days, hosts)
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise NosomapError(
            f"{folder / taken[0]} exists, and a cluster may depend on it. Name a new folder."
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            mode = 0o600 if name.endswith(".key") else 0o644
            descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
    except OSError as error:
        raise NosomapError(
            f"Cannot write certificates in {folder} ({error.strerror}). Name another folder."
        ) from error
    return folder


def security_of(folder: Path, role: str = "client") -> Security:
    """Mutual TLS for a process of `role`, which needs only `ca.pem` and that role's two files."""
    if role not in DASK_ROLES:
        raise NosomapError(f"There is no role '{role}'. {suggest(role, DASK_ROLES)}")
    authority, certificate, key = (
        (folder / name).absolute() for name in ("ca.pem", f"{role}.pem", f"{role}.key")
    )
    if missing := [path.name for path in (authority, certificate, key) if not os.path.isfile(path)]:
        raise NosomapError(
            f"{folder} lacks {', '.join(missing)}. Copy the cluster's certificates there, "
            "or make them for a new cluster with: nosomap certificates DIR"
        )
    _check(authority, certificate, key)
    files = {"tls_ca_file": str(authority)}
    # A task that opens a client does so with its worker's certificate.
    for acting_as in (role, "client"):
        files |= {f"tls_{acting_as}_cert": str(certificate), f"tls_{acting_as}_key": str(key)}
    return Security(require_encryption=True, **files)


def _check(authority: Path, certificate: Path, key: Path) -> None:
    """Name the faults that would otherwise show as a scheduler that does not answer."""
    try:
        ssl.create_default_context(cafile=authority).load_cert_chain(certificate, key)
        issuer, issued = (
            x509.load_pem_x509_certificate(path.read_bytes()) for path in (authority, certificate)
        )
    except (OSError, ValueError) as error:
        raise NosomapError(
            f"The certificates in {key.parent} cannot be used ({error}). Copy them again."
        ) from error
    if issued.issuer != issuer.subject:
        raise NosomapError(
            f"{certificate} and {authority} belong to different clusters. Copy them again."
        )
    if issued.not_valid_after_utc < datetime.now(UTC):
        raise NosomapError(
            f"{certificate} expired on {issued.not_valid_after_utc:%Y-%m-%d}. Make new ones with "
            "nosomap certificates DIR, and restart the cluster with them."
        )


def _issue(days: int, hosts: Sequence[str]) -> dict[str, bytes]:
    """Each file's name and content."""
    signer = ec.generate_private_key(ec.SECP256R1())
    signer_id = x509.SubjectKeyIdentifier.from_public_key(signer.public_key())
    issuer = _name(f"nosomap authority {signer_id.digest.hex()[:16]}")
    now = datetime.now(UTC)
    signed = (
        x509.CertificateBuilder()
        .issuer_name(issuer)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(signer_id), False
        )
    )
    authority = _describe(signed, issuer, signer, is_authority=True).sign(signer, hashes.SHA256())
    files = {"ca.pem": authority.public_bytes(serialization.Encoding.PEM)}
    for role, purposes in _PURPOSES.items():
        key = ec.generate_private_key(ec.SECP256R1())
        names = dict.fromkeys([role, *_LOOPBACK, *(hosts if role == "storage" else ())])
        files[f"{role}.pem"] = certificate = (
            _describe(signed, _name(f"nosomap {role}"), key, is_authority=False)
            .add_extension(x509.ExtendedKeyUsage(purposes), False)
            .add_extension(x509.SubjectAlternativeName(map(_host, names)), False)
            .sign(signer, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )
        secret = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        # The certificate follows its key, because S3 clients take the two as one file.
        files[f"{role}.key"] = secret + certificate
    return files


def _describe(
    builder: x509.CertificateBuilder,
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    is_authority: bool,
) -> x509.CertificateBuilder:
    """Add the subject, with the extensions that RFC 5280 asks of it."""
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        builder.subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .add_extension(usage, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        if not re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", name):
            raise NosomapError(
                f"'{name}' is neither a host name nor an IP address. Give no scheme and no port."
            ) from None
        return x509.DNSName(name)
