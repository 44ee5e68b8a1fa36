"""Whether ten times the input costs about ten times the CPU time, for each kind of input.

Each figure is cost(10n) / cost(n), both less the cost of the smallest input. To try some kinds:
    PYTHONPATH=tests /usr/bin/python3 tests/bench/bench_scaling.py build/dev WORD...
"""

import functools
import json
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from lab import MockServer, Response, Site, sized
from lab.agent_standin import AgentStandIn, connected, paper_cluster
from lab.pulling import Puller
from lab.running_hub import RunningHub
from lab.sized import cluster, header, layer, plan

BUDGET = 15
DATA = Path(__file__).resolve().parents[1] / "data"
# A cheap run is repeated, and the cheapest counts: noise only ever adds.
MOST_RUNS, ENOUGH_SECONDS = 15, 0.5


def children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def seconds_of(hub: RunningHub) -> float:
    threads = Path(f"/proc/{hub.process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


class Trial:
    """One run in a folder of its own. Each method gives the CPU seconds of drover or its hub."""

    def __init__(self, site: Site, build: Path):
        self.site, self.build = site, build
        self.node = Puller(site, build / "drover")

    def run(self, command: list, statuses=(0,)) -> float:
        before = children_seconds()
        result = self.site.run(command, env=self.node.env, check=False, timeout=600)
        assert result.returncode in statuses, result.stdout[-1000:] + result.stderr[-1000:]
        self.printed = result.stdout
        return children_seconds() - before

    def drover(self, content: str, *words: str, **options) -> float:
        path = self.site.new_path("input")
        path.write_text(content)
        return self.run([self.build / "drover", *words, path], **options)

    def render(self, content: str) -> float:
        return self.drover(content, "plan", "render", "--all-roles", "-f")

    def files(self, n: int) -> float:
        files = [{"path": str(self.site.dir / f"f/{k}"), "content": "eA=="} for k in range(n)]
        return self.drover(plan(files=files), "apply")

    def instructions(self, n: int) -> float:
        steps = [{"name": f"i{k}", "command": "true", "saveOutput": True} for k in range(n)]
        return self.drover(plan(instructions=steps), "apply")

    def probes(self, n: int) -> float:
        server = MockServer(self.site, {"/": Response(body="ok")})
        probes = sized.probes(n, server.url + "/")
        return self.drover(
            plan(probes={k: v | {"timeoutSeconds": 60} for k, v in probes.items()}), "apply"
        )

    def unpack(self, *layers: bytes) -> float:
        (self.node.images / "sized.tar").write_bytes(sized.image_tarball(*layers))
        return self.run(self.node.command(sized.IMAGE, "true"))

    def members(self, n: int) -> float:
        return self.unpack(layer(*(header(f"d/{k}") for k in range(n))))

    def whiteouts(self, n: int) -> float:
        lower = [header(f"d/old{k}") for k in range(n)]
        upper = [header(f"d/.wh.old{k}") + header(f"d/{k}") + header(".wh.d") for k in range(n)]
        return self.unpack(layer(*lower), layer(*upper))

    def log_lines(self, n: int) -> float:
        samples = sorted((DATA / "logs").glob("*.log"))
        lines = [line for path in samples for line in path.read_text(errors="replace").splitlines()]
        log = "".join(f"{lines[k % len(lines)]} {k}\n" for k in range(n))
        return self.drover(log, "why", "--log", statuses=(0, 1, 3))

    def spool(self, n: int) -> float:
        """The service spools a plan's output, and `drover events` reads it back."""
        steps = [{"name": f"i{k}", "command": "seq", "args": ["1000"]} for k in range(n // 1000)]
        done = self.site.dir / "done"
        (self.node.dir / "plans").mkdir()
        steps.append({"name": "last", "command": "touch", "args": [str(done)]})
        (self.node.dir / "plans/a.plan").write_text(plan(instructions=steps))
        before = children_seconds()
        agent = self.site.spawn([self.build / "drover", "run"], env=self.node.env)
        agent.wait_until(done.exists, 600, "the plan's end")
        agent.stop()
        self.run([self.build / "drover", "events"])
        assert self.printed.count("\n") >= n // 1000 * 1000
        return children_seconds() - before

    def hub(self) -> RunningHub:
        return RunningHub(self.site, self.build / "drover-hub", paper_cluster(self.site))

    def messages(self, n: int) -> float:
        hub = self.hub()
        node = connected(hub, "w1")
        node.socket.settimeout(600)
        for k in range(n):
            node.emit("step", step="instruction", name=f"i{k % 10}", state="running", done=k)
        node.settle()
        return seconds_of(hub)

    def nodes(self, n: int) -> float:
        hub = self.hub()
        token = hub("token", "create", "--all-roles")["token"]
        plain = self.site.connect(self.site.address, hub.port, timeout=600)
        with hub.context().wrap_socket(plain, server_hostname=self.site.address) as secure:
            answers = secure.makefile("rb")
            for k in range(n):
                headers = AgentStandIn(hub, f"w{k}").headers | {"Authorization": f"Bearer {token}"}
                head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
                secure.sendall(f"GET /v3/connect/agent HTTP/1.1\r\n{head}\r\n".encode())
                while not (line := answers.readline()).startswith(b"{"):
                    assert line
                assert "credential" in json.loads(line), line
        return seconds_of(hub)


def in_layers(key: str, items: list[str]) -> str:
    """One key holds 1,000 items at most, so ten layers each add a part."""
    layers = [{"config": {f"{key}+": items[at::10]}} for at in range(10)]
    return cluster(machineSelectorConfig=layers)


def aliases(n: int) -> str:
    uses = "".join(f"    k{k}: {{<<: *a, own: {k}}}\n" for k in range(n))
    return f"{sized.VERSION}x-a: &a {{one: 1, two: [a, b]}}\nchartValues:\n  chart:\n{uses}"


def rendering(make: Callable[[int], str]) -> Callable[[Trial, int], float]:
    return lambda trial, n: trial.render(make(n))


KINDS: dict[str, tuple[int, Callable[[Trial, int], float]]] = {
    "files of a plan": (500, Trial.files),
    "instructions of a plan": (50, Trial.instructions),
    "probes of a plan": (25, Trial.probes),
    "keys of cluster.yaml": (
        4000,
        rendering(lambda n: cluster(chartValues={"chart": {f"k{k}": "v" for k in range(n)}})),
    ),
    "registries of cluster.yaml": (
        1000,
        rendering(
            lambda n: cluster(
                registries={"mirrors": {f"r{k}.test": {"endpoint": ["m.test"]} for k in range(n)}}
            )
        ),
    ),
    "kubelet arguments": (
        1000,
        rendering(
            lambda n: in_layers("kubelet-arg", [f"kube-reserved=cpu={k}m" for k in range(n)])
        ),
    ),
    "words of one kubelet argument": (
        5000,
        rendering(lambda n: in_layers("kubelet-arg", ["node-labels=" + "a.test/b=c, " * n])),
    ),
    "taints": (
        1000,
        rendering(lambda n: in_layers("node-taint", [f"k{k}:NoExecute" for k in range(n)])),
    ),
    "selectors": (50, rendering(lambda n: cluster(machineSelectorConfig=sized.selectors(n)))),
    "YAML aliases": (1000, rendering(aliases)),
    "archive members": (1000, Trial.members),
    "whiteouts": (500, Trial.whiteouts),
    "log lines": (5000, Trial.log_lines),
    "spool events": (2000, Trial.spool),
    "messages to a hub": (2000, Trial.messages),
    "nodes enrolled": (200, Trial.nodes),
}


def cost(build: Path, action: Callable[[Trial, int], float], n: int) -> float:
    runs: list[float] = []
    while len(runs) < MOST_RUNS and sum(runs) < ENOUGH_SECONDS:
        # In memory, where a file costs the same each time.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, Site(Path(folder)) as site:
            runs.append(action(Trial(site, build), n))
    return min(runs)


def measure(build: Path, words: tuple[str, ...] = ("",)):
    for kind, (n, action) in KINDS.items():
        if any(word in kind for word in words):
            start, small, large = map(functools.partial(cost, build, action), (1, n, 10 * n))
            assert small > start, f"{n} {kind} cost nothing that can be measured"
            yield {
                "name": f"CPU time for {10 * n} against {n}: {kind}",
                "value": (large - start) / (small - start),
                "unit": "times",
                "budget": BUDGET,
                "seconds": [round(each, 4) for each in (start, small, large)],
            }


if __name__ == "__main__":
    for row in measure(Path(sys.argv[1]).resolve(), tuple(sys.argv[2:]) or ("",)):
        print(json.dumps(row), flush=True)
