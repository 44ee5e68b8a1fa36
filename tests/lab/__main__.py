"""Looking around in running labs. From the tests folder: sudo /usr/bin/python3 -m lab --help"""

import argparse
import os
import sys

from . import remains
from .host import enter


def hosts() -> dict[str, int]:
    """The init of each running host, by LAB/HOST."""
    found = {}
    for path in sorted(remains.LABS.glob("*/host-*/init")):
        name = f"{path.parents[1].name}/{path.parent.name.removeprefix('host-')}"
        if os.path.exists(f"/proc/{path.read_text()}"):
            found[name] = int(path.read_text())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="lab")
    commands = parser.add_subparsers(dest="action", required=True)
    commands.add_parser("list", help="name the running hosts")
    clean = commands.add_parser("clean", help="remove labs that were kept or abandoned")
    clean.add_argument("labs", nargs="*", metavar="LAB", help="default: all of them")
    shell = commands.add_parser("enter", help="run a shell or a command on a host")
    shell.add_argument("host", metavar="LAB/HOST")
    shell.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.action == "list":
        for name in hosts():
            print(name)
    elif arguments.action == "clean":
        for kept in remains.LABS.glob(f"*/{remains.KEEP}"):
            if not arguments.labs or kept.parent.name in arguments.labs:
                kept.unlink()
        remains.sweep()
    elif init := hosts().get(arguments.host):
        words = enter(init, {"TERM": os.environ.get("TERM", "dumb")})
        os.execvp(words[0], words + (arguments.command or ["bash"]))
    else:
        sys.exit(f"no host {arguments.host} is running; `list` names those that are")


main()
