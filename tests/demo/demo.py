"""What scripts/demo shows: two hosts join, a change stops a kubelet, and drover fix mends it."""

import argparse
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from lab import Lab, release, wait_for, why_unavailable
from lab.hub_cluster import KUBELET_ARGS, HubCluster, cluster_file, kubelet_arguments

STATIC_POLICY = "cpu-manager-policy=static"
CAUSE = "kubelet.cpu-checkpoint"


def heading(text: str) -> None:
    bold, plain = ("\033[1m", "\033[0m") if sys.stdout.isatty() else ("", "")
    print(f"\n{bold}== {text}{plain}", flush=True)


def show(where: str, command: str, output: str = "") -> None:
    print(f"{where}$ {command}")
    for line in filter(str.strip, output.splitlines()):
        print(f"    {line}")
    sys.stdout.flush()


class Demo:
    def __init__(self, lab: Lab, build: Path):
        heading(f"Two hosts boot in the lab {lab.name}. systemd is real; RKE2 is a stand-in")
        self.server, self.worker = lab.add_hosts("server", "worker")
        self.runtime = release(padding=20_000_000)
        self.cluster = HubCluster(lab, build / "drover-hub", self.cluster_with(KUBELET_ARGS))
        self.hub = self.cluster.hub
        self.watch = lab.spawn(self.hub.words("nodes", "--watch"))
        self.shown = 0

    def cluster_with(self, arguments: list[str]) -> dict:
        """The arguments are for the worker alone."""
        selector = {"matchLabels": {"tier": "latency"}}
        config = [{"machineLabelSelector": selector, "config": {"kubelet-arg": arguments}}]
        return cluster_file(self.runtime) | {"machineSelectorConfig": config}

    def follow(self, condition, what: str):
        """Prints the first line of each entry of the watch as it comes, until `condition` holds."""

        def print_and_look():
            try:
                return condition()
            finally:
                output = self.watch.output()
                whole_lines = output[self.shown : output.rfind("\n") + 1]
                self.shown += len(whole_lines)
                for time, words in re.findall(r"(?m)^\S+T(\S+)Z (.*)", whole_lines):
                    print(time, words, flush=True)

        return wait_for(print_and_look, 300, what)

    def follow_until_shown(self, words: str) -> None:
        self.follow(lambda: words in self.watch.output()[: self.shown], words)

    def both_are_ready(self) -> bool:
        return {node["standing"] for node in self.hub.nodes().values()} == {"ready"}

    def join(self, host, *roles: str, flags: str = "") -> None:
        command = f"{self.cluster.join_command(*roles)} {flags}".strip()
        host.run(command)
        show(
            host.name,
            re.sub(r"curl .* \| (sudo sh -s -) .*checksum \S+", r"curl … | \1 …", command),
        )

    def run_in_cluster(self, command: str) -> None:
        self.cluster.kubectl()(*shlex.split(command)[1:])
        show("hub", command)

    def run(self) -> None:
        show("hub", "drover-hub serve -f cluster.yaml & drover-hub nodes --watch | grep -v '^ '")

        heading("The worker joins first, and says what it waits for")
        self.join(self.worker, "worker", flags="--label tier=latency")
        self.follow_until_shown("worker waiting-for-plan")
        self.join(self.server, "etcd", "controlplane")
        self.follow(self.both_are_ready, "both nodes to be ready")
        self.follow_until_shown("worker ready")

        heading(f"A valid change stops the worker's kubelet: kubelet-arg {STATIC_POLICY}")
        changed = self.hub.write(self.cluster_with([*KUBELET_ARGS, STATIC_POLICY]))
        show("hub", "drover-hub apply -f cluster.yaml", self.hub.run("apply", "-f", changed).stdout)
        self.follow_until_shown(f"at worker: {CAUSE}")

        heading("drover fix repairs the host. A worker cannot drain itself, so that is left to you")
        steps = self.hub.finding("worker", CAUSE)["steps"]
        drain, uncordon = (step["command"] for step in steps if step["where"] == "cluster")
        self.run_in_cluster(drain)
        show(
            "worker",
            "drover fix --yes",
            self.worker.run("drover fix --yes 2>&1", timeout=360).stdout,
        )
        self.run_in_cluster(uncordon)
        wait_for(self.both_are_ready, 300, "the rollout to end")
        show("hub", "kubectl get nodes", self.cluster.kubectl()("get", "nodes"))
        given = [each for each in kubelet_arguments(self.worker) if "cpu-manager" in each]
        show("worker", "# among the running kubelet's arguments", "\n".join(given))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the lab up, to look around")
    parser.add_argument(
        "--build", type=Path, default=Path("build/dev"), help="the binaries' folder"
    )
    options = parser.parse_args()
    if problem := why_unavailable():
        print(f"The lab cannot run here: {problem}", file=sys.stderr)
        return 1
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Lab() as lab:
        try:
            demo = Demo(lab, options.build.resolve())
            demo.run()
        except KeyboardInterrupt:
            heading("Interrupted; cleaning up")
            return 130
        except (AssertionError, subprocess.SubprocessError) as error:
            for name, log in lab.logs().items():
                print(f"--- {name}\n{log}", file=sys.stderr)
            print(f"The demo failed: {error}", file=sys.stderr)
            return 1
        if not options.keep:
            heading("Done; cleaning up")
            return 0
        demo.watch.stop()
        lab.keep()
        heading("The lab stays up. From the project's folder:")
        lab_command = "sudo env PYTHONPATH=tests /usr/bin/python3 -m lab"
        print("sudo", *demo.hub.words("nodes"))
        print(f"{lab_command} enter {lab.name}/worker\n{lab_command} clean {lab.name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
