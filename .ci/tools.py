"""Installs the linters that are no Python packages from conda-forge, into the folder that is named."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(folder):
    records = await solve(["conda-forge"], ["actionlint", "docker-compose"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


asyncio.run(main(sys.argv[1]))
# rattler's threads may still be at work, and then crash an interpreter that is shutting down.
os._exit(0)
