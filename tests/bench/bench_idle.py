"""The portable agent on a ready lab node with six probes, under the Rancher stand-in."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import row, usage_of

from lab import Host, Kubectl, Lab, Registry, Site, installer_image, release, wait_for
from lab import stock_agent_standin as stock
from lab.rancher_standin import Machine, Management, Rancher, link_node, node_plan
from lab.releases import ARCH
from lab.scenes.rancher_node import ALL_ROLES

# Past the minute in which drover still looks closely at a new config.
SETTLING_SECONDS = 80
# Long enough to include what is done only once a minute.
IDLE_SECONDS = 120


def idle_rows(host: Host, binary: Path) -> list[dict]:
    time.sleep(SETTLING_SECONDS)
    process = host.process_folder(stock.UNIT)
    before, lines_before = usage_of(process), host.journal("-u", stock.UNIT).count("\n")
    time.sleep(IDLE_SECONDS)
    after, lines_after = usage_of(process), host.journal("-u", stock.UNIT).count("\n")
    share = 100 * (after.cpu_seconds - before.cpu_seconds) / IDLE_SECONDS
    written = after.written_bytes - before.written_bytes
    return [
        row(
            "idle with six probes, anonymous memory", after.anonymous_mib, "MiB", 3, peer_budget=0.2
        ),
        row("idle with six probes, resident memory", after.resident_mib, "MiB", 16),
        row("idle with six probes, share of a core", share, "%", 0.1, peer_budget=0.33),
        row(f"idle with six probes, written to disk in {IDLE_SECONDS} s", written, "B", 0),
        row("idle with six probes, lines logged meanwhile", lines_after - lines_before, "lines", 0),
        row("size of the program", binary.stat().st_size / 1e6, "MB", 15),
    ]


def idle_after(install: Callable[[Rancher, Host, Path], Machine], binary: Path) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site, Lab() as lab:
        host, rancher, registry = lab.add_host(), Rancher(lab, Management(site)), Registry(lab)
        registry.push(installer_image(lab, release()))
        machine = install(rancher, host, binary)
        mirrors = {"mirrors": {"docker.io": {"endpoint": [registry.url]}}}
        machine.deliver(node_plan(machine, release(), registries=mirrors), max_failures=-1)
        machine.wait_healthy()
        wait_for(lambda: link_node(machine, Kubectl.on(host)), 120, "the link")
        rows = idle_rows(host, binary)
        probes = machine.decoded("probe-statuses")
        assert [probe["healthy"] for probe in probes.values()] == [True] * 6, probes
        return rows


def join_with_drover(rancher: Rancher, host: Host, binary: Path) -> Machine:
    host.copy_in(binary, "/usr/local/bin/drover")
    host.run(["drover", "join", "--from", "-"], input=rancher.command(*ALL_ROLES))
    return rancher.machine(host)


def install_as_stock_agent(rancher: Rancher, host: Host, binary: Path) -> Machine:
    machine = rancher.add_machine(*ALL_ROLES)
    stock.install(host, machine.connection_info(), program=binary.read_bytes())
    return machine


def measure(build: Path) -> list[dict]:
    return idle_after(join_with_drover, build.with_name(f"portable-{ARCH}") / "drover")


def measure_peer(binary: Path) -> list[dict]:
    return idle_after(install_as_stock_agent, binary)
