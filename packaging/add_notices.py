"""add_notices.py FOLDER: put the licences of the bundled libraries into a repaired wheel, unpacked there.

They come from the Debian packages that auditwheel copied from, so they fit the very versions in the wheel.
"""

import hashlib
import re
import shutil
import subprocess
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


def ask_dpkg(*arguments: str) -> str:
    return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True).stdout


def package_of(library: str) -> str:
    """auditwheel names a copy by its original and the start of that file's hash.

    Its own list of packages lacks those that dpkg knows under /lib and not /usr/lib.
    """
    stem, ending = library.split(".", 1)
    stem, mark = stem.rsplit("-", 1)
    for line in ask_dpkg("--search", f"*/{stem}.{ending}").splitlines():
        package, _, path = line.partition(": ")
        if Path(path).is_file() and hashlib.sha256(Path(path).read_bytes()).hexdigest().startswith(mark):
            return package
    sys.exit(
        f"{library} comes from no Debian package, which would have its notice. "
        "Build the wheel on Debian or Ubuntu, with the system's libraries."
    )


def main() -> None:
    wheel = Path(sys.argv[1])
    (metadata,) = wheel.glob("*.dist-info")
    packages: dict[str, list[str]] = {}
    for library in sorted(path.name for path in wheel.glob("feedline.libs/*")):
        packages.setdefault(package_of(library), []).append(library)
    folder = metadata / "licenses" / "bundled"
    folder.mkdir()
    listing = ""
    for installed, libraries in sorted(packages.items()):
        package, version = ask_dpkg("--show", "--showformat=${Package} ${Version}", installed).split()
        listing += f"{package} {version}: {' '.join(libraries)}\n"
        notice = shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
        for name in re.findall(NAMED_LICENCE, notice.read_text(encoding="utf-8")):
            if (COMMON_LICENCES / name).exists():
                shutil.copyfile(COMMON_LICENCES / name, folder / name)
    (metadata / "licenses" / "NOTICE").write_text(INTRODUCTION + listing)


if __name__ == "__main__":
    main()
