"""Installs packages from conda-forge with py-rattler, for machines without micromamba.

Usage: conda_install.py PREFIX CACHE SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: str, cache: str, *specs: str) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=Path(cache, "index")),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
