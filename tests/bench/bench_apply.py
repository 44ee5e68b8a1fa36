"""One hub gives plans of 400 KiB to 1,000 simulated nodes on loopback: its pauses, and its memory.

The nodes join with small plans. Then come a dry run and two applies, each with other registry CAs
and with all workers at once, and a restart of the hub, after which it sends every plan again. A
pause is the wait for /healthz, which is asked all the while. To try another size:
    /usr/bin/python3 tests/bench/bench_apply.py build/dev NODES
"""

import http.client
import json
import re
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from measuring import row  # noqa: E402

from lab import Site, wait_for  # noqa: E402
from lab.agent_standin import paper_cluster  # noqa: E402
from lab.certs import Authority  # noqa: E402
from lab.running_hub import RunningHub  # noqa: E402

PLAN_BYTES = 400 * 1024
REGISTRIES = 10
PATIENCE = 300


class Pauses:
    """The longest wait for an answer during a block."""

    def __init__(self, hub: RunningHub):
        self.longest_ms = 0.0
        self._client = http.client.HTTPSConnection(
            hub.site.address, hub.port, timeout=PATIENCE, context=hub.context()
        )
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_asking)

    def __enter__(self) -> Self:
        wait_for(self._connect, PATIENCE, "the hub to answer")
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        asked_to_the_end = self._thread.is_alive()
        self._over.set()
        self._thread.join()
        self._client.close()
        assert asked_to_the_end

    def _connect(self) -> bool:
        try:
            self._ask()
        except ConnectionRefusedError:
            self._client.close()
            return False
        return True

    def _ask(self) -> None:
        self._client.request("GET", "/healthz")
        assert self._client.getresponse().read() == b"ok"

    def _keep_asking(self) -> None:
        while not self._over.wait(0.001):
            began = time.monotonic()
            self._ask()
            self.longest_ms = max(self.longest_ms, (time.monotonic() - began) * 1000)


def memory_kib(hub: RunningHub, key: str) -> int:
    status = Path(f"/proc/{hub.process.pid}/status").read_text()
    assert "drover-hub" in status, status
    return int(re.search(rf"{key}:\s+(\d+)", status)[1])


def cluster_with_new_cas(site: Site) -> dict:
    configs = {}
    for number in range(REGISTRIES):
        pem = Authority.create().pem
        # A plan has its files in base64.
        copies = PLAN_BYTES * 3 // 4 // REGISTRIES // len(pem) + 1
        configs[f"registry-{number}.example.com"] = {"caBundle": pem * copies}
    strategy = {"workerConcurrency": "0"}
    return paper_cluster(site, registries={"configs": configs}, upgradeStrategy=strategy)


def until_ready(hub: RunningHub, nodes: int) -> None:
    hub.run("wait", f"--nodes={nodes}", f"--timeout={PATIENCE}s", timeout=PATIENCE)


def apply(hub: RunningHub, file: Path, nodes: int, *flags: str) -> dict:
    words = ("apply", "-f", file, "--json", *flags)
    report = json.loads(hub.run(*words, timeout=PATIENCE).stdout)
    assert [node["effect"] for node in report["nodes"]] == ["restart"] * nodes
    assert not report["warnings"], report["warnings"][:3]
    return report


def measure(build_dir: Path, nodes: int = 1000) -> list[dict]:
    # Not in /tmp, which may be memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Site(Path(folder)) as site:
        hub = RunningHub(site, Path(build_dir) / "drover-hub", paper_cluster(site))
        files = [hub.write(cluster_with_new_cas(site)) for _ in range(2)]
        token = hub("token", "create", "--all-roles")["token"]
        program = Path(__file__).with_name("plan_takers.py")
        takers = site.spawn([sys.executable, program, hub.port, token, nodes, PLAN_BYTES])
        until_ready(hub, nodes)
        before = memory_kib(hub, "VmRSS")

        with Pauses(hub) as dry_run:
            apply(hub, files[0], nodes, "--dry-run")
        began = time.monotonic()
        with Pauses(hub) as applying:
            for turn, file in enumerate(files, 1):
                operation = apply(hub, file, nodes)["operation"]
                takers.wait_for_output(f"large plan {turn}", PATIENCE)
                until_ready(hub, nodes)
                hub.operation(operation, "succeeded", PATIENCE)
        rollout = (time.monotonic() - began) / len(files)
        peak = memory_kib(hub, "VmHWM")

        hub.process.kill()
        began = time.monotonic()
        hub.process = site.spawn(hub.words("serve", f"--listen={site.address}:{hub.port}"))
        with Pauses(hub) as returning:
            start = time.monotonic() - began
            takers.wait_for_output("large plan 3", PATIENCE)
            until_ready(hub, nodes)
        peak = max(peak, memory_kib(hub, "VmHWM"))
    plans = f"hub, 400 KiB plans for {nodes:,} nodes"
    return [
        row(f"{plans}: longest pause, dry run", dry_run.longest_ms, "ms", 100),
        row(f"{plans}: longest pause, apply", applying.longest_ms, "ms", 100),
        row(f"{plans}: longest pause, reconnecting", returning.longest_ms, "ms", 100),
        row(f"{plans}: added peak memory a node", (peak - before) / nodes, "KiB", 50),
        row(f"{plans}: apply to the last result", rollout, "s"),
        row(f"{plans}: start to the first answer", start, "s"),
    ]


if __name__ == "__main__":
    for each in measure(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:])):
        print(json.dumps(each))
