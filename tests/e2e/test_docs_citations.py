"""The pages that name a test for each claim name only tests that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [page for name in ("trust", "limits", "faults") for page in ROOT.glob(f"docs/{name}.md")]

# test_file.py::test_name, or part_test.cpp: "its name". The file or the test may stand alone.
CITATION = re.compile(
    r"(?P<python>\btest_\w+\.py)|(?P<joined>::)?\b(?P<function>test_\w+)"
    r"|(?P<cpp>[\w/]*_test\.cpp)(?:`?:\s*`?\"(?P<case>[^\"]+)\")?"
)


def missing_from(text: str) -> list[str]:
    """A ::test_name is in the file that was named last, and a bare one in any named before."""
    missing, source, sources = [], "", ""
    for found in CITATION.finditer(text):
        if name := found["python"] or found["cpp"]:
            files = list(ROOT.glob(f"tests/**/{name.removeprefix('tests/')}"))
            source = "\n".join(file.read_text() for file in files)
            sources += source
            # clang-format breaks a long name into several literals.
            cases = re.findall(r'TEST_CASE\w*\([\w\s,]*"(.*?)"\)', re.sub(r'"\s+"', "", source))
            case = " ".join((found["case"] or "").replace("\\|", "|").split())
            exists = files and (not case or case in cases)
        else:
            exists = f"def {found['function']}(" in (source if found["joined"] else sources)
        if not exists:
            missing.append(found[0])
    return missing


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_test_that_a_page_names_exists(page):
    assert CITATION.search(page.read_text())
    assert missing_from(page.read_text()) == []


def test_a_wrong_name_is_noticed():
    right = 'test_docs_citations.py::test_a_wrong_name_is_noticed render_test.cpp: "K3s"'
    wrong = ["test_absent.py", "::test_a_wrong_name", 'render_test.cpp: "K3"', "absent_test.cpp"]
    assert missing_from(f"{right} test_a_wrong_name_is_noticed test_gone") == ["test_gone"]
    assert missing_from(f"{wrong[0]} test_docs_citations.py{' '.join(wrong[1:])}") == wrong


def test_each_line_on_trust_names_a_test():
    lines = (ROOT / "docs/trust.md").read_text().splitlines()
    rows = [line for line in lines if line.startswith("| ") and not line.endswith("| Test |")]
    assert rows and [row for row in rows if not CITATION.search(row)] == []
