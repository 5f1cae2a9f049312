"""Installs conda-forge packages without conda: fetch_programs.py FOLDER PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(home: Path, packages: list[str]) -> None:
    gateway = Gateway(cache_dir=home / "index")
    records = await solve(["conda-forge"], packages, gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, home / "programs", cache_dir=home / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
