"""The two ways to follow a remedy: its commands as they are printed, and `drover fix`."""

import json
import shlex
from collections.abc import Callable
from functools import partial
from subprocess import CompletedProcess

from lab import Host, wait_for
from lab.host import PATH, RUNTIME_IMAGE
from lab.running_hub import RunningHub
from lab.scenes.provoking import findings
from lab.site import Site

WAYS = ("printed", "fix")
Manager = Callable[[dict], None]


def root_finding(host: Host, code: str, timeout: float = 200) -> dict:
    """Waits for a certain finding of that code which nothing else explains.

    Some rules are silent for two minutes after a restart.
    """

    def found() -> dict:
        all_found = findings(host)
        wanted = [item for item in all_found if item["code"] == code and not item["caused_by"]]
        assert wanted and wanted[0]["confidence"] == "certain", all_found
        return wanted[0]

    return wait_for(found, timeout, f"{code} on {host.name}")


def on_a_terminal(host: Host | Site, command: str, answer: str, **options) -> CompletedProcess:
    talk = "import pty, sys, os; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    return host.run(["python3", "-c", talk, "sh", "-c", command], input=answer, **options)


def run_printed(
    host: Host, finding: dict, admin: Host | None = None, manager: Manager | None = None
) -> list[str]:
    """Runs every command in order, and returns what each printed.

    Those for the cluster run on `admin`, a server. `manager` is given each step for the hub or
    Rancher, with or without a command.
    """
    access = {"PATH": f"{PATH}:{RUNTIME_IMAGE}", "KUBECONFIG": "/etc/rancher/rke2/rke2.yaml"}
    assert any(step["command"] for step in finding["steps"]), finding
    results = []
    for step in finding["steps"]:
        command = step["command"]
        if manager and step["where"] in ("hub", "rancher"):
            manager(step)
        elif command == "drover leave --purge":
            results.append(on_a_terminal(host, command, "y\n"))
        elif command and step["where"] == "node":
            results.append(host.run(command, timeout=180))
        elif command:
            assert step["where"] == "cluster", step
            ask = partial(admin.run, command, env=access, timeout=180)
            if command.startswith("kubectl get"):  # the step before may have restarted its server
                results.append(wait_for(ask, 120, command))
            else:
                results.append(ask())
    return [result.stdout for result in results]


def run_on_hub(
    hub: RunningHub, command: str, cluster: dict | None = None, yes: bool = False
) -> str:
    """In a folder where `cluster` is cluster.yaml. With `yes`, on a terminal that agrees."""
    folder = hub.site.new_path("operator")
    folder.mkdir()
    if cluster:
        hub.write(cluster).rename(folder / "cluster.yaml")
    program = f'#!/bin/sh\nexec {shlex.quote(str(hub.binary))} "$@" --data-dir={hub.data_dir}\n'
    (folder / "drover-hub").write_text(program)
    (folder / "drover-hub").chmod(0o755)
    line = f"cd {folder} && PATH={folder}:$PATH && {command}"
    if yes:
        return on_a_terminal(hub.site, line, "y\n", timeout=480).stdout
    return hub.site.run(line, timeout=240).stdout


def fix(host: Host, *arguments: str) -> tuple[int, dict]:
    result = host.run(["drover", "fix", "--json", *arguments], check=False, timeout=400)
    return result.returncode, json.loads(result.stdout)


def remedy(way: str, host: Host, code: str, admin: Host | None = None) -> dict:
    """Returns what `drover fix` said, or the finding whose commands were run."""
    finding = root_finding(host, code)
    assert finding["fixable"], finding
    if way == "printed":
        run_printed(host, finding, admin)
        return finding
    status, said = fix(host, code, "--yes", "--timeout=3m")
    assert (status, said["outcome"]) == (0, "fixed"), said
    assert [step["command"] for step in said["steps"]] == [s["command"] for s in finding["steps"]]
    return said
