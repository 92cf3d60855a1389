"""install_conda.py FOLDER SPEC...: install packages from conda-forge, unless they are there."""

import asyncio
import fcntl
import sys
from pathlib import Path

import rattler


async def install(folder: Path, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=folder, show_progress=False)


def main() -> None:
    folder, specs = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "installed-specs", "a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if installed.read().splitlines() != specs:
            print(f"Installing {', '.join(specs)} in {folder}", flush=True)
            installed.truncate(0)
            asyncio.run(install(folder, specs))
            installed.write("\n".join(specs))


if __name__ == "__main__":
    main()
