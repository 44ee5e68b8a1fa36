"""The pages themselves: a test runs every command of the guides, and every link leads somewhere."""

import ast
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lab.guides import GUIDES, ROOT, Guide, anchor, parse

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def followed_steps() -> Iterator[str]:
    """What the tests give to Reader.follow."""
    for source in (ROOT / "tests/e2e").rglob("test_*.py"):
        if "lab.guides" in (text := source.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "follow":
                    yield ast.literal_eval(node.args[0])


def test_every_step_of_every_guide_is_followed_by_a_test():
    steps = {f"{page.stem}#{step}" for page in GUIDES for step in Guide.read(page).steps}
    assert steps and steps == set(followed_steps())


def test_no_block_of_commands_hides_under_another_language():
    languages = {each.info for page in GUIDES for each in parse(page) if each.type == "fence"}
    assert languages <= {"sh", "yaml", "text"}


@cache
def anchors(page: Path) -> set[str]:
    found: set[str] = set()
    for opening, heading in pairwise(parse(page)):
        if opening.type == "heading_open":
            name, repeats = anchor(heading), 0
            while name in found:
                repeats += 1
                name = f"{anchor(heading)}-{repeats}"
            found.add(name)
    return found


def links(page: Path) -> list[str]:
    inline = (child for token in parse(page) for child in token.children or [])
    return [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]


def resolves(page: Path, link: str) -> bool:
    url = urlsplit(link)
    if url.scheme:
        return True
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))


def test_every_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    broken = [f"{p.relative_to(ROOT)}: {link}" for p, link in found if not resolves(p, link)]
    assert found and not broken, "\n".join(broken)
