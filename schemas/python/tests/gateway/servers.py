"""What stands between a site and a gateway. Each binds to loopback."""

import os
import select
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from served import LAUNCHER, QUICK_JAVA, REPOSITORY

PATIENCE = 120
PROXY_LOGIN = ("site", "proxy-secret")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(port, *command):
    def is_listening():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_listening, command[0])
            yield
        finally:
            process.terminate()


@contextmanager
def tinyproxy(folder, gateway_port):
    """Gives its port and its log. It demands a login, and leads only to the gateway."""
    port, log = free_port(), folder / "proxy.log"
    (folder / "hosts").write_text("^127\\.0\\.0\\.1$\n")
    (folder / "proxy.conf").write_text(
        f'Listen 127.0.0.1\nPort {port}\nTimeout 600\nLogFile "{log}"\nLogLevel Connect\n'
        f"BasicAuth {' '.join(PROXY_LOGIN)}\nConnectPort {gateway_port}\n"
        f'Filter "{folder / "hosts"}"\nFilterDefaultDeny Yes\n'
    )
    with serving(port, "tinyproxy", "-d", "-c", folder / "proxy.conf"):
        yield port, log


@contextmanager
def nginx(folder, certificates, gateways, changes=()):
    """Runs the example's file. Gives its URL and its access log."""
    port = free_port()
    text = (REPOSITORY / "examples/gateway/nginx.conf").read_text()
    for old, new in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("127.0.0.1:8091;", f"127.0.0.1:{gateways[0].port};"),
        ("127.0.0.1:8092;", f"127.0.0.1:{gateways[1].port};"),
        ("/etc/fedstream/", f"{certificates}/"),
        ("/var/log/nginx/", f"{folder}/"),
        ("/run/", f"{folder}/"),
        *changes,
    ]:
        assert old in text
        text = text.replace(old, new)
    (folder / "nginx.conf").write_text(text)
    with serving(port, "/usr/sbin/nginx", "-c", folder / "nginx.conf", "-g", "daemon off;"):
        yield f"https://127.0.0.1:{port}", folder / "access.log"


class PlainGateway:
    """`fedstream gateway --behind-proxy`. It keeps its port across a kill."""

    def __init__(self, bootstrap, folder):
        self.port = free_port()
        self._command = [LAUNCHER, "gateway", "--bootstrap", bootstrap, "--behind-proxy"]
        self._command += ["--port", str(self.port), "--data-dir", folder]
        self._environment = QUICK_JAVA | os.environ | {"FEDSTREAM_LOG": str(folder / "log")}
        self._process = None

    def start(self):
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.PIPE, env=self._environment
        )
        assert select.select([self._process.stdout], [], [], PATIENCE)[0]
        assert self._process.stdout.readline().startswith(b"ready")

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


class Link:
    """Relays TCP to a port, and breaks each connection that has carried `budget` bytes one way.

    `on_break` is called after each break. While `is_down`, connections end at once, and count
    as `refusals`.
    """

    def __init__(self, port, budget, on_break=lambda: None):
        self.breaks = self.carried = self.refusals = 0
        self.is_down = False
        self._target, self._budget, self._on_break = port, budget, on_break
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._target)) as far:
            left = {near: self._budget, far: self._budget}
            while not self.is_down and all(left.values()):
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(min(left[source], 1 << 16))):
                    return
                (far if source is near else near).sendall(data)
                left[source] -= len(data)
                self.carried += len(data)
            if all(left.values()):
                self.refusals += 1
                return
            self.breaks += 1
            self._on_break()
