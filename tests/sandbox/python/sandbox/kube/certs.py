"""Keys and certificates for the sandbox's servers."""

import ipaddress
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class KeyPair:
    certificate: bytes
    key: bytes


def key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    return bytes(key.private_bytes(PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()))


def write_key(path: Path) -> None:
    path.write_bytes(key_text(ec.generate_private_key(ec.SECP256R1())))


def common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def is_for(certificate: bytes, host: str) -> bool:
    """False too for what is no certificate."""
    try:
        names = x509.load_pem_x509_certificate(certificate).extensions.get_extension_for_class(
            x509.SubjectAlternativeName
        )
    except (ValueError, x509.ExtensionNotFound):
        return False
    return host in names.value.get_values_for_type(x509.DNSName)


class Authority:
    def __init__(self) -> None:
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = common_name(f"sandbox-{secrets.token_hex(4)}")
        draft = self.draft(self.name, self.key)
        self.certificate = self.sign(draft.add_extension(x509.BasicConstraints(True, None), critical=True))

    def draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder()
            .issuer_name(self.name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=365))
        )

    def sign(self, draft: x509.CertificateBuilder) -> bytes:
        return bytes(draft.sign(self.key, hashes.SHA256()).public_bytes(PEM))

    def issue(self, *hosts: str) -> KeyPair:
        """A server's certificate for 127.0.0.1 and these names."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, hosts)]
        draft = (
            self.draft(common_name("server"), key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        return KeyPair(self.sign(draft), key_text(key))


def issue(folder: Path, name: str) -> bytes:
    """Writes NAME.key and NAME.crt for 127.0.0.1 under a new CA, and returns the CA, also written as NAME-ca.crt."""
    authority = Authority()
    pair = authority.issue()
    (folder / f"{name}.key").write_bytes(pair.key)
    (folder / f"{name}.crt").write_bytes(pair.certificate)
    (folder / f"{name}-ca.crt").write_bytes(authority.certificate)
    return authority.certificate
