"""The keys, the policy and the running holders of a secure task."""

import json
import os
import select
import subprocess

from served import LAUNCHER, QUICK_JAVA

from fedstream import SigningKey

HOLDERS = ("holder-a", "holder-b")
SITES = tuple(f"site-{index}" for index in range(5))


class Consortium:
    def __init__(self, folder, task):
        self.folder, self.task = folder, task
        self.keys = {name: SigningKey.create(self.key_file(name)) for name in HOLDERS + SITES}
        self.content = {
            "task": task,
            "minMembers": 3,
            "bound": 64,
            "metrics": ["loss", "accuracy"],
            "holders": [self._entry(name) for name in HOLDERS],
            "roster": [self._entry(name) | {"maxWeight": 500} for name in SITES],
        }
        self.policy = folder / "policy.json"
        self.policy.write_text(json.dumps(self.content, indent=2))
        self._holders = {}

    def key_file(self, name):
        return self.folder / f"{name}.pem"

    def start_holder(self, name, *address):
        command = [LAUNCHER, "hold", *address, "--policy", self.policy]
        command += ["--key", self.key_file(name), "--data-dir", self.folder / name]
        with (self.folder / f"{name}.log").open("w") as log:
            self._holders[name] = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=QUICK_JAVA | os.environ
            )

    def await_holders(self):
        for name, process in self._holders.items():
            readable, _, _ = select.select([process.stdout], [], [], 180)
            line = process.stdout.readline().decode() if readable else ""
            assert line.startswith("ready"), (self.folder / f"{name}.log").read_text()

    def close(self):
        for process in self._holders.values():
            process.kill()
            process.wait()
            process.stdout.close()
        self._holders.clear()

    def next_round(self, coordinator):
        """Aborts what an earlier test has left open."""
        if (left := coordinator.open_round(self.task)) is not None:
            left.abort()
        ended = coordinator.state(self.task).last_ended
        return 1 if ended is None else ended.number + 1

    def _entry(self, name):
        return {"client": name, "publicKey": self.keys[name].public_key}
