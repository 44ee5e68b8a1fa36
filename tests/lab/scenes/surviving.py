"""What the tests of kills and lost power share: a node under either server, and what must hold."""

import base64
import contextlib
import hashlib
import json
import re
import secrets
import sqlite3
from pathlib import Path

from lab import Site, wait_for
from lab.rancher_standin import Rancher
from lab.running_hub import RunningHub
from lab.scenes.rancher_node import Node

FILE_BYTES = 100_000


class UnderHub:
    """A real hub with no cluster, which goes on offering what is stored. The test plans."""

    name = "hub"

    def __init__(self, site: Site, hub_binary: Path):
        self.hub = RunningHub(site, hub_binary)
        self.invitation = self.hub("join-command", "--worker")

    def join_flags(self) -> list[str]:
        keys = ("server", "token", "ca_checksum")
        return [f"--{key.replace('_', '-')}={self.invitation[key]}" for key in keys] + ["--worker"]

    def enrolled(self) -> int:
        return len(self.hub("nodes")["nodes"])

    def deliver(self, name: str, plan: dict, **_) -> None:
        node, text = self.hub("node", "show", name)["id"], json.dumps(plan)
        self.checksum = hashlib.sha256(text.encode()).hexdigest()
        assert self.hub.process.stop() == 0
        with (
            contextlib.closing(sqlite3.connect(self.hub.data_dir / "hub.db")) as database,
            database,
        ):
            row = (node, secrets.token_hex(8), text)
            database.execute("REPLACE INTO deliveries (node, id, plan) VALUES (?, ?, ?)", row)
        self.hub.start()

    def wait_applied(self, name: str) -> None:
        def succeeded() -> bool:
            result = self.hub("node", "show", name)["result"]
            assert result and result["outcome"] == "succeeded", result
            return True

        wait_for(succeeded, 60, "the hub to have the result")


class UnderRancher:
    """The Rancher stand-in, with a hub that receives the events."""

    name = "rancher"

    def __init__(self, site: Site, hub_binary: Path, rancher: Rancher):
        self.hub, self.rancher = RunningHub(site, hub_binary), rancher
        self.invitation = self.hub("join-command", "--report-only")

    def join_flags(self) -> list[str]:
        return [
            *self.rancher.join_flags("worker"),
            f"--report-to={self.invitation['server']}",
            f"--report-token={self.invitation['token']}",
            f"--report-ca-checksum={self.invitation['ca_checksum']}",
        ]

    def enrolled(self) -> int:
        assert len(self.rancher.machines) == len(self.hub("nodes")["nodes"])
        return len(self.rancher.machines)

    def deliver(self, _: str, plan: dict, **options) -> None:
        self.checksum = self.rancher.machine().deliver(plan, **options)

    def wait_applied(self, _: str) -> None:
        self.rancher.machine().wait_applied()


Server = UnderHub | UnderRancher


def server_named(name: str, site: Site, request) -> Server:
    hub_binary = request.getfixturevalue("hub_binary")
    if name == "hub":
        return UnderHub(site, hub_binary)
    return UnderRancher(site, hub_binary, Rancher(site, request.getfixturevalue("management")))


class Survivor(Node):
    """A node that has not joined yet. With `disk`, its folder lies there."""

    def __init__(self, site: Site, server: Server, binary: Path, disk: Path | None = None):
        super().__init__(site, None, binary)
        self.server, self.name = server, self.dir.name
        self.config_file.unlink()
        self.var.rmdir()
        self.home = disk / self.name if disk else self.dir / "home"
        # The notes of `runs`, and the socket, stay off the disk.
        self.env = {
            name: value
            if name == "DROVER_RUN_DIR"
            else value.replace(str(self.dir), str(self.home))
            for name, value in self.env.items()
        }
        self.file, self.product = self.home / "planned/file", self.home / "product"

    def join(self, env: dict | None = None, **options):
        words = ["join", *self.server.join_flags(), f"--node-name={self.name}", "--no-start"]
        return self.site.run([self.binary, *words], env=self.env | (env or {}), **options)

    def deliver(self, number: int, then: str = "true", keys: dict | None = None, **options) -> None:
        """A plan with a file, and an instruction that copies it and, like most, syncs nothing."""
        self.content = bytes([number + 1]) * FILE_BYTES
        files = [{"path": str(self.file), "content": base64.b64encode(self.content).decode()}]
        script = f"echo a; cp {self.file} {self.product}; {then}; echo b"
        plan = self.plan(f"plan{number}", script, files=files, **(keys or {}))
        self.server.deliver(self.name, plan, **options)

    def wait_for_orphans(self) -> None:
        """An instruction outlives a killed agent unless, as on a host, systemd ends it."""

        def ended() -> bool:
            return self.site.run(["pgrep", "-f", f"{self.dir}/runs"], check=False).returncode == 1

        wait_for(ended, 30, "the instruction to end")

    def assert_nothing_is_torn(self) -> None:
        """For the moment after a kill, before any repair."""
        if self.file.exists():
            found = self.file.read_bytes()
            assert found and found == found[:1] * FILE_BYTES
        for path in [*self.home.rglob("*.json"), *self.home.rglob("*.plan")]:
            json.loads(path.read_text())

    def wait_done(self) -> None:
        """Until both servers know that the last plan succeeded, as it really must have."""

        def ready() -> bool:
            shown = self.server.hub("node", "show", self.name)
            assert (shown["stage"], shown["plan"]) == ("ready", self.server.checksum), shown
            return True

        self.server.wait_applied(self.name)
        self.wait(ready, "the hub to show the node as ready", 60)
        self.assert_plan_is_whole()

    def assert_plan_is_whole(self) -> None:
        assert self.file.read_bytes() == self.product.read_bytes() == self.content

    def assert_nothing_is_rerun_or_lost(self, *, power_lost: bool = False) -> list[dict]:
        """Gives the events. Lost power may take some that were not sent yet."""

        def settled() -> list[dict]:
            own = list(map(json.loads, self.drover("events", "--json").stdout.splitlines()))
            received = self.server.hub.events(self.name)
            assert own == [{k: v for k, v in e.items() if k != "received"} for e in received]
            return own

        events = wait_for(settled, 30, "the hub to have the node's events, and no others")
        firsts = [e["from"] if power_lost and e["type"] == "gap" else e["seq"] for e in events]
        assert firsts == [1] + [e["seq"] + 1 for e in events[:-1]]
        finished = set()
        for event in (e for e in events if e["type"] == "stage"):
            assert not (event["stage"] == "applying" and event["plan"] in finished), event
            if event["stage"] in ("starting", "ready"):
                finished.add(event["plan"])
        runs = self.attempts()
        assert runs == sorted(set(runs)), "a plan ran after a later one, or with a used number"
        return events

    def attempts(self) -> list[tuple[int, int]]:
        """The plan's number and the attempt's, for each run."""
        return [tuple(map(int, run.removeprefix("plan").split())) for run in self.runs()]

    def files(self) -> set[str]:
        """With N for each number: the spool and the history name their files by them."""
        found = (path.relative_to(self.home) for path in self.home.rglob("*") if path.is_file())
        return {re.sub(r"\d+", "N", str(path)) for path in found}
