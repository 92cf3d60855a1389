"""The wheel and the sources, installed by pip where nothing of the checkout can be seen."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.certificates import self_signed
from support.installing import COMMANDS, JOB, PHOTOS, VERSION, check_main_job, output_of, running_from
from support.mock_stores import Buckets
from support.programs import ROOT
from support.stores import network, offline, set_variables  # noqa: F401

# One worker takes them all, so the wheel is built once.
pytestmark = pytest.mark.xdist_group("wheel")

# What manylinux lets a wheel count on, and any Python needs too.
BASE_SYSTEM = {"libc.so.6", "libm.so.6", "libz.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
# It is part of glibc too.
BASE_SYSTEM |= {"libresolv.so.2"}
# Snappy needs these. manylinux has a wheel take them from the system, as NumPy's does.
BASE_SYSTEM |= {"libstdc++.so.6", "libgcc_s.so.1"}


def environment_with(requirement, parent):
    folder = parent / "an [odd] {name,*}"
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = sys.executable, "-m", "pip", "--python", folder / "bin/python"
    output_of(*pip, "install", "--no-compile", requirement, cwd=parent)
    return folder


def check_python_job(installed):
    """Python starts the server, and fills a cache that the command hits."""
    script = """
import sys, feedline
data = feedline.load(sys.argv[1], overrides={"source.image_folder.path": "photos"})
print(sum(len(images) for images, labels in data))
"""
    rows = int(installed("python", "-c", script, JOB))
    (epoch,) = json.loads(installed("feedline", "run", JOB, "--set", PHOTOS, "--json"))["epochs"]
    assert epoch["cache"]["memory_hits"] == epoch["samples"] == rows > 0


@pytest.fixture(scope="module")
def wheel():
    output_of("make", "wheel", cwd=ROOT)
    (built,) = ROOT.glob("build/dist/*.whl")
    return built


@pytest.fixture(scope="module")
def sdist(wheel):
    return wheel.with_name(f"feedline-{VERSION}.tar.gz")


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    return environment_with(wheel, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def installed(prefix, feedline):
    with running_from(prefix, feedline) as run:
        yield run


def test_one_wheel_serves_every_python_from_3_11(wheel):
    assert re.fullmatch(r"feedline-[\d.]+-cp311-abi3-manylinux\S+\.whl", wheel.name)


def test_the_commands_run_the_main_job_through_the_cache(installed, feedline):
    check_main_job(installed, feedline)


def test_python_starts_the_server_and_fills_a_cache_that_the_command_hits(installed):
    check_python_job(installed)


@pytest.mark.usefixtures("offline")
def test_the_wheel_reads_from_a_bucket_and_checks_its_certificate(prefix, feedline):
    context, trusted = self_signed(feedline.folder)
    command = prefix / "bin/feedline", "run", feedline.job_file({"source": {"image_folder": "s3://set"}})
    with Buckets({"cat/a.jpg": b"a", "dog/b.jpg": b"b"}, tls=context) as server:
        env = {**feedline.env, "AWS_ENDPOINT_URL": server.endpoint}
        assert "is not trusted" in subprocess.run(command, env=env, capture_output=True, text=True).stderr
        assert "2 samples" in output_of(*command, env={**env, "SSL_CERT_FILE": trusted})


@pytest.mark.source_build
@pytest.mark.parametrize("origin", ["sdist", "git"])
def test_a_package_that_pip_builds_runs_the_main_job(request, feedline, tmp_path, origin):
    """git gives the last commit, without changes since."""
    requirement = request.getfixturevalue("sdist") if origin == "sdist" else f"git+{ROOT.as_uri()}"
    with running_from(environment_with(requirement, tmp_path), feedline) as installed:
        check_main_job(installed, feedline)
        installed("cache_admin", "--stop")
        check_python_job(installed)


def test_the_sdist_has_every_file_that_builds_the_wheel_and_nothing_built(sdist):
    with tarfile.open(sdist) as archive:
        shipped = {Path(*Path(name).parts[1:]) for name in archive.getnames()}
    commands = json.loads((ROOT / "build-wheel/compile_commands.json").read_text())
    sources = {Path(command["file"]) for command in commands}
    sources |= {header for source in sources for header in source.parent.glob("*.h")}
    sources |= {
        *ROOT.glob("cmake/*"),
        *ROOT.glob("packaging/*.*"),
        *ROOT.glob("include/*/*"),
        ROOT / "LICENSE",
    }
    assert {source.relative_to(ROOT) for source in sources} - shipped == set()
    assert [path for path in shipped if path.parts[0] in ("build", ".git")] == []


def test_the_commands_the_module_and_the_metadata_give_one_version(prefix):
    for command in COMMANDS:
        assert output_of(prefix / "bin" / command, "--version") == f"feedline {VERSION}\n"
    script = "import feedline, importlib.metadata as m; print(feedline.__version__, m.version('feedline'))"
    assert output_of(prefix / "bin/python", "-c", script, cwd=prefix).split() == [VERSION, VERSION]


def test_the_licence_and_each_bundled_librarys_notice_ship(prefix):
    (licences,) = prefix.glob("lib/*/site-packages/feedline-*.dist-info/licenses")
    assert (licences / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    libraries = [path.name for path in prefix.glob("lib/*/site-packages/feedline.libs/*")]
    assert {"libcsv", "libexpat", "libjpeg", "liblmdb", "libtiff"} <= {
        name.split("-")[0] for name in libraries
    }
    assert not any(name.startswith("libjbig") for name in libraries), "it is under the GPL"
    listed = (licences / "NOTICE").read_text().splitlines()
    for library in libraries:
        (package,) = (line.split()[0] for line in listed if library in line.split())
        assert library.split("-")[0] in output_of("dpkg-query", "--listfiles", package)
        assert "copyright" in (licences / f"bundled/{package}.txt").read_text().lower()
    assert "LESSER GENERAL PUBLIC LICENSE" in (licences / "bundled/LGPL-2.1").read_text()


def test_no_program_or_library_loads_anything_from_a_system_package(prefix):
    files = [*prefix.glob("bin/*cache*"), *prefix.glob("lib/*/site-packages/feedline*/**/*")]
    binaries = [file for file in files if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    assert {"cache_server", "libfeedline.so.0", "_native.abi3.so"} <= {file.name for file in binaries}
    for binary in binaries:
        for name, path in re.findall(r"(\S+) => (.+)", output_of("ldd", binary)):
            assert name in BASE_SYSTEM or path.startswith(str(prefix)), f"{binary.name} loads {name}: {path}"


def test_every_python_file_and_stub_ships(prefix):
    def typed_files(package):
        return {
            path.relative_to(package)
            for path in package.rglob("*")
            if path.suffix in (".py", ".pyi", ".typed")
        }

    (package,) = prefix.glob("lib/*/site-packages/feedline")
    assert (
        typed_files(package)
        == typed_files(ROOT / "python/feedline")
        >= {Path("py.typed"), Path("vision.pyi")}
    )


def test_the_job_schema_is_in_the_package(prefix):
    (installed,) = prefix.glob("lib/*/site-packages/feedline/job.schema.json")
    assert installed.read_bytes() == (ROOT / "configs/job.schema.json").read_bytes()


def test_a_command_copied_away_from_its_package_says_so(prefix, tmp_path):
    (tmp_path / "linked").symlink_to(prefix / "bin/feedline")
    assert "feedline" in output_of(tmp_path / "linked", "--version")
    output_of("cp", prefix / "bin/feedline", tmp_path)
    result = subprocess.run([tmp_path / "feedline", "--version"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "not installed beside this command" in result.stderr


def test_a_source_build_names_every_package_that_it_lacks(tmp_path):
    no_libraries = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path], env=no_libraries, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert {"libevent-dev", "libjpeg-dev"} <= set(re.search("apt-get install (.+)", result.stderr)[1].split())
