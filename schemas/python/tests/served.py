"""A gateway over TLS: its private CA, its tokens, and the one task that its tests share."""

import os
import subprocess
from pathlib import Path

from fedstream import Connection

REPOSITORY = Path(__file__).resolve().parents[3]
LAUNCHER = os.environ.get("FEDSTREAM_LAUNCHER", REPOSITORY / "local-cluster/fedstream")
QUICK_JAVA = {"JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
TASK = "shared"  # A token is for one task, and each costs the start of a JVM.


def run(*command, cwd=None, **environment):
    """Gives what the command printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=QUICK_JAVA | os.environ | environment,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_certificates(folder):
    """Writes ca.pem, and gateway.pem and gateway.key for 127.0.0.1 alone."""
    request = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    request += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    run(
        *(*request, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"),
        *("-addext", "keyUsage=critical,keyCertSign"),
        cwd=folder,
    )
    run(
        *(*request, "-subj", "/CN=gateway", "-keyout", "gateway.key", "-out", "gateway.pem"),
        *("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-addext", "basicConstraints=CA:FALSE"),
        cwd=folder,
    )


class Served:
    def __init__(self, cluster, folder):
        self._cluster = cluster
        self.folder = folder
        self.ca = folder / "ca.pem"

    @property
    def url(self):
        return self._cluster.gateway

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def token_file(self, client, task=TASK):
        """The clients `coordinator` and `viewer` have those roles, and `holder-…` is a holder."""
        file = self.folder / f"{task.encode().hex()}-{client.encode().hex()}.token"
        if not file.exists():
            role = client if client in ("coordinator", "viewer") else "site"
            role = "holder" if client.startswith("holder-") else role
            options = ["--task", task, "--client", client, "--role", role]
            file.write_text(
                run(LAUNCHER, "invite", "--bootstrap", self._cluster.bootstrap, *options)
            )
        return file

    def token(self, client, task=TASK):
        return self.token_file(client, task).read_text().strip()

    def connection(self, client, task=TASK, url=None, **options):
        given = {"token": self.token(client, task), "ca": self.ca, "timeout": 120}
        return Connection(url or self.url, **given | options)
