"""Runs SecuredBroker.java on a built checkout's libraries."""

import ipaddress
import os
import select
import subprocess
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

STARTUP_SECONDS = 180


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    name = x509.Name.from_rfc4514_string("CN=broker")
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now.replace(tzinfo=None) - timedelta(days=1)
    )
    builder = builder.not_valid_after(now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "ca.pem").write_bytes(certificate)
    (folder / "broker.pem").write_bytes(private + certificate)


@contextmanager
def secured_broker(folder, repository):
    write_certificate(folder)
    subprocess.run(
        [repository / "local-cluster/fedstream", "--help"], capture_output=True
    )  # Builds.
    classes = [repository / module / "target/classes" for module in ("local-cluster", "schemas")]
    libraries = (repository / "local-cluster/target/classpath.txt").read_text().strip()
    java = Path(os.environ["JAVA_HOME"], "bin/java") if "JAVA_HOME" in os.environ else "java"
    command = [java, "-XX:TieredStopAtLevel=1", f"-Dfedstream.log={folder / 'broker.log'}"]
    command += ["-cp", os.pathsep.join([*map(str, classes), libraries])]
    command += [Path(__file__).with_name("SecuredBroker.java"), folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert select.select([process.stdout], [], [], STARTUP_SECONDS)[0]
            bootstrap = process.stdout.readline().decode().strip()
            assert bootstrap.startswith("127.0.0.1:"), f"see {folder / 'broker.log'}"
            yield bootstrap, str(folder / "ca.pem")
        finally:
            process.kill()
