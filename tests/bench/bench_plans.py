"""Rendering and validating a plan for each node of a large cluster."""

import json
from pathlib import Path

from measuring import row

from lab.process import run


def measure(build: Path) -> list[dict]:
    result = json.loads(run([build / "tests/bench/render-bench"]).stdout)
    name = f"rendering and validating plans for {result['nodes']} nodes"
    return [row(name, result["seconds"], "s", 2)]
