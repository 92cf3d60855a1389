"""add_notices.py FOLDER: put the licences of the bundled libraries into a repaired wheel, unpacked there.

They come from the Debian packages that auditwheel copied from, so they fit the very versions in the wheel.
"""

import json
import re
import shutil
import sys
from pathlib import Path

# Debian's copyright files leave out these texts, and only name them.
COMMON_LICENCES = Path("/usr/share/common-licenses")
NAMED_LICENCE = r"(?:common-licenses/|License: )([A-Za-z]+-\d(?:\.\d)?)"
INTRODUCTION = """\
feedline is under the Apache License 2.0; see LICENSE. The shared libraries in feedline.libs/ come from
the packages below, changed only in their names and search paths. Each keeps its own licence, which is in
bundled/ with its copyright notices. Any may be replaced by a compatible build under the same file name.
On the system that built this wheel, `apt-get source PACKAGE=VERSION` gives the source.

This software is based in part on the work of the Independent JPEG Group.

"""


def bundled_packages(wheel: Path, metadata: Path) -> dict[str, str]:
    """The version of each. auditwheel lists a component for every library whose package it knows."""
    packages = [
        (component["name"], component["version"])
        for bill in metadata.glob("sboms/auditwheel.cdx.json")
        for component in json.loads(bill.read_text())["components"]
        if component["purl"].startswith("pkg:deb/")
    ]
    libraries = sorted(library.name for library in wheel.glob("feedline.libs/*"))
    if len(packages) != len(libraries):
        sys.exit(
            f"Only {len(packages)} of these libraries come from Debian packages, which have the notices: "
            f"{', '.join(libraries)}. Build the wheel on Debian or Ubuntu, with the system's libraries."
        )
    return dict(sorted(packages))


def main() -> None:
    wheel = Path(sys.argv[1])
    (metadata,) = wheel.glob("*.dist-info")
    packages = bundled_packages(wheel, metadata)
    folder = metadata / "licenses" / "bundled"
    folder.mkdir()
    for package in packages:
        notice = shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
        for name in re.findall(NAMED_LICENCE, notice.read_text(encoding="utf-8")):
            if (COMMON_LICENCES / name).exists():
                shutil.copyfile(COMMON_LICENCES / name, folder / name)
    listing = "".join(f"{package} {version}\n" for package, version in packages.items())
    (metadata / "licenses" / "NOTICE").write_text(INTRODUCTION + listing)


if __name__ == "__main__":
    main()
