"""Reads the guides in docs/, and runs their `sh` blocks on lab hosts as a reader would."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .host import RUNTIME_IMAGE, Host

ROOT = Path(__file__).resolve().parents[2]
GUIDES = sorted((ROOT / "docs").glob("*.md"))
USER = "reader"
HOME = f"/home/{USER}"
SETTINGS = "what-you-need"


def parse(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchor(heading: Token) -> str:
    """As GitHub makes it, from the token that holds a heading's text."""
    text = "".join(each.content for each in heading.children)
    return re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")


@dataclass(frozen=True)
class Guide:
    """`settings` is the block under "What you need", and `steps` has the others.

    A step is named by the anchor of its heading, less any number: `start-it`. A second block under
    that heading is `start-it/2`.
    """

    settings: str
    steps: dict[str, str]

    @classmethod
    def read(cls, page: Path) -> "Guide":
        blocks: dict[str, str] = {}
        tokens, heading = parse(page), ""
        for index, token in enumerate(tokens):
            if token.type == "heading_open":
                heading = re.sub(r"^\d+-", "", anchor(tokens[index + 1]))
            elif token.type == "fence" and token.info == "sh":
                earlier = sum(name.partition("/")[0] == heading for name in blocks)
                blocks[f"{heading}/{earlier + 1}" if earlier else heading] = token.content
        return cls(blocks.pop(SETTINGS, ""), blocks)

    def script(self, step: str, values: dict[str, str]) -> str:
        """The settings as they are written, then with the reader's own values, then the step."""

        def fill_in(line: re.Match) -> str:
            return f"{line[1]}={shlex.quote(values[line[1]])}" if line[1] in values else line[0]

        return self.settings + re.sub(r"(?m)^(\w+)=.*", fill_in, self.settings) + self.steps[step]


class Reader:
    """A user of `host` who has sudo and kubectl. `values` go into the guides' variables."""

    def __init__(self, host: Host, **values: str):
        self.host, self.values = host, values
        host.run(["useradd", "--create-home", USER])
        host.write(f"/etc/sudoers.d/{USER}", f"{USER} ALL=(ALL) NOPASSWD: ALL\n", 0o440)
        host.run(["ln", "-s", f"{RUNTIME_IMAGE}/kubectl", "/usr/local/bin/kubectl"])

    def follow(self, step: str, *, status: int = 0, input: str = "", **values: str) -> str:
        """Runs "GUIDE#STEP", which must end with `status`, and gives its standard output."""
        name, _, block = step.partition("#")
        script = Guide.read(ROOT / f"docs/{name}.md").script(block, self.values | values)
        result = self.paste(script, input=input, check=False)
        said = f"{step} on {self.host.name}:\n{result.stderr}{result.stdout}"
        print(said)
        assert result.returncode == status, f"status {result.returncode} from {said}"
        return result.stdout

    def paste(self, script: str, **options) -> subprocess.CompletedProcess:
        """In a login shell that stops at the first failure."""
        shell = ["bash", "--login", "-euo", "pipefail", "-c", f"cd\n{script}"]
        return self.host.run(["runuser", "-u", USER, "--", *shell], timeout=900, **options)

    def will_type(self, text: str) -> None:
        """Makes the user's editor a stand-in, which saves `text` in place of what it opens."""
        self.host.write(f"{HOME}/typed", text)
        self.host.write("/usr/local/bin/type-in", f'#!/bin/sh\ncp {HOME}/typed "$@"\n', 0o755)
        self.host.write("/etc/profile.d/editor.sh", "export EDITOR=/usr/local/bin/type-in\n")
