"""What `cmake --install` and CPack give. The tree under test was staged through DESTDIR and then moved."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from support.installing import COMMANDS, JOB, VERSION, check_main_job, output_of, running_from
from support.programs import BIN, ROOT

# Installing writes a manifest in the build folder, so one worker takes them all.
pytestmark = pytest.mark.xdist_group("install")

BUILD = BIN.parent
STRICT = "-Wall", "-Wextra", "-Wpedantic", "-Wno-unused-parameter", "-Werror"
CPP_PROGRAM = """
#include <iostream>
#include <memory>

#include <feedline/feedline.h>

int main(int, char **argv)
{
    fl_job *opened = nullptr;
    fl_iterator *created = nullptr;
    fl_error err;
    fl_status status = fl_job_open(argv[1], &opened, &err);
    std::unique_ptr<fl_job, decltype(&fl_job_free)> job(opened, fl_job_free);
    if (status == FL_OK)
        status = fl_job_set(job.get(), "source.image_folder.path", argv[2], &err);
    if (status == FL_OK)
        status = fl_iterator_create(job.get(), &created, &err);
    std::unique_ptr<fl_iterator, decltype(&fl_iterator_free)> iterator(created, fl_iterator_free);
    fl_batch *batch = nullptr;
    if (status != FL_OK || fl_iterator_next(iterator.get(), &batch, &err) != FL_OK) {
        std::cerr << err.message << std::endl;
        return 1;
    }
    const DLTensor *images = fl_batch_column(batch, "image");
    std::cout << int(images->dtype.bits) << "-bit batch of shape";
    for (int axis = 0; axis < images->ndim; axis++)
        std::cout << ' ' << images->shape[axis];
    fl_batch_release(batch);
}
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(outside C CXX)
find_package(feedline ${WANTED} REQUIRED)
add_executable(in_c consumer.c)
add_executable(in_cpp consumer.cpp)
target_link_libraries(in_c PRIVATE feedline::feedline)
target_link_libraries(in_cpp PRIVATE feedline::feedline)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    env = {**os.environ, "DESTDIR": str(folder / "staged")}
    output_of("cmake", "--install", BUILD, "--prefix", "/opt/100% feedline", env=env)
    moved = (folder / "staged/opt/100% feedline").rename(folder / "moved here")
    assert [path for path in (folder / "staged").rglob("*") if not path.is_dir()] == []
    return moved


@pytest.fixture
def installed(prefix, feedline):
    with running_from(prefix, feedline) as run:
        yield run


@pytest.fixture
def outside(tmp_path):
    """A project of a C and a C++ program."""
    shutil.copy(ROOT / "examples/consumer.c", tmp_path)
    (tmp_path / "consumer.cpp").write_text(CPP_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    return tmp_path


def check_programs(folder, prefix, installed):
    for program in folder / "in_c", folder / "in_cpp":
        assert f"libfeedline.so.0 => {prefix}/" in output_of("ldd", program)
        assert "32-bit batch of shape 64 3 224 224" in installed(program, JOB, "photos")


def help_of(prefix, program, *command):
    result = subprocess.run([prefix / "bin" / program, *command, "--help"], capture_output=True, text=True)
    assert result.returncode == 0
    return result.stdout + result.stderr


def subcommands(prefix):
    names = re.findall(r"^  (\w+)", help_of(prefix, "feedline"), re.MULTILINE)
    assert "run" in names
    return names


def test_the_commands_run_the_main_job_through_the_cache(installed, feedline):
    check_main_job(installed, feedline)


def test_every_program_gives_the_version(prefix):
    programs = {path.name: output_of(path, "--version") for path in prefix.glob("bin/*")}
    assert programs == dict.fromkeys(COMMANDS, f"feedline {VERSION}\n")


def test_the_library_is_versioned_and_nothing_looks_outside_the_tree(prefix):
    library = prefix / f"lib/libfeedline.so.{VERSION}"
    assert (prefix / "lib/libfeedline.so").resolve() == (prefix / "lib/libfeedline.so.0").resolve() == library
    assert "soname: [libfeedline.so.0]" in output_of("readelf", "--dynamic", library)
    for binary in library, *prefix.glob("bin/*"):
        assert re.findall(r"path: \[(.*)\]", output_of("readelf", "--dynamic", binary)) == ["$ORIGIN/../lib"]


def test_the_exports_are_the_released_list_and_the_headers_functions(prefix):
    symbols = output_of("nm", "--dynamic", "--defined-only", prefix / "lib/libfeedline.so")
    exported = {line.split()[-1] for line in symbols.splitlines()}
    released = re.findall(r"(\w+);", (ROOT / "packaging/libfeedline.map").read_text())
    header = (prefix / "include/feedline/feedline.h").read_text()
    assert exported == set(released) == set(re.findall(r"^FL_API [^(]*\b(fl_\w+)\(", header, re.MULTILINE))


def test_c_and_cpp_programs_build_through_pkg_config(prefix, outside, installed):
    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    assert output_of("pkg-config", "--modversion", "feedline", env=env) == f"{VERSION}\n"
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "feedline", env=env))
    (libdir,) = shlex.split(output_of("pkg-config", "--variable=libdir", "feedline", env=env))
    flags += [f"-Wl,-rpath,{libdir}", *STRICT]
    output_of("cc", "-std=c99", "consumer.c", "-o", "in_c", *flags, cwd=outside)
    output_of("c++", "-std=c++11", "consumer.cpp", "-o", "in_cpp", *flags, cwd=outside)
    check_programs(outside, prefix, installed)


def test_c_and_cpp_programs_build_through_the_cmake_package(prefix, outside, installed):
    configure = "cmake", "-S", outside, "-B", outside / "built", f"-DCMAKE_PREFIX_PATH={prefix}"
    output_of(*configure, f"-DWANTED={VERSION}")
    output_of("cmake", "--build", outside / "built")
    check_programs(outside / "built", prefix, installed)
    too_new = subprocess.run([*configure, "-DWANTED=99"], capture_output=True, text=True)
    assert too_new.returncode != 0 and f"version: {VERSION}" in too_new.stderr


def test_a_missing_jpegint_h_is_a_warning_and_for_the_wheel_an_error(tmp_path):
    def configure(*options):
        command = ["cmake", "-S", ROOT, "-B", tmp_path / "built", f"-DCMAKE_C_FLAGS=-I{tmp_path}", *options]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.returncode, "jpegint.h is missing" in result.stderr, "Found jpegint.h" in result.stdout

    (for_wheel,) = re.findall(r"cmake\.define\.(\S*JPEGINT\S*)", (ROOT / "scripts/make_wheel.sh").read_text())
    (tmp_path / "jpegint.h").write_text("#error hides the real one\n")
    assert configure() == (0, True, False)
    assert configure(f"-D{for_wheel}") == (1, True, False)
    (tmp_path / "jpegint.h").write_text("")
    assert configure(f"-D{for_wheel}") == (0, False, True)


def test_the_job_schema_is_installed(prefix):
    installed = prefix / "share/feedline/job.schema.json"
    assert installed.read_bytes() == (ROOT / "configs/job.schema.json").read_bytes()


def test_cmake_finds_the_header_when_it_comes_through_a_linked_lib(prefix, outside):
    """As through /lib for /usr/lib, if /bin is first on PATH."""
    (outside / "lib").symlink_to(prefix / "lib")
    (outside / "CMakeLists.txt").write_text(re.sub(r" CXX|.*in_cpp.*", "", CMAKE_PROJECT))
    output_of("cmake", "-S", outside, "-B", outside / "built", f"-DCMAKE_PREFIX_PATH={outside}")
    output_of("cmake", "--build", outside / "built")


def test_the_service_names_the_program_under_the_prefix_as_given(prefix, tmp_path):
    unit = "share/systemd/user/feedline-cache.service"
    assert 'ExecStart="/opt/100%% feedline/bin/cache_admin" --start' in (prefix / unit).read_text()
    output_of("cmake", "--install", BUILD, "--prefix", "relative", cwd=tmp_path)
    assert f'ExecStart="{tmp_path}/relative/bin/cache_admin"' in (tmp_path / "relative" / unit).read_text()


def test_each_manual_page_renders_cleanly_with_every_word_of_the_help(prefix):
    pages = {f"feedline-{name}": ("feedline", name) for name in subcommands(prefix)}
    pages |= {name: ("feedline" if name == "feedline" else "cache_admin",) for name in COMMANDS}
    assert {path.stem for path in prefix.glob("share/man/man1/*")} == set(pages)
    for page, command in pages.items():
        render = [
            "groff",
            "-man",
            "-ww",
            "-Tascii",
            "-P-cbou",
            "-rLL=500n",
            prefix / f"share/man/man1/{page}.1",
        ]
        result = subprocess.run(render, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        shown = " ".join(result.stdout.split())
        for line in help_of(prefix, *command).replace("`", "").splitlines():
            words = re.sub(r"^(Usage|Example|Exit status): |:$", "", line).split()
            assert " ".join(words) in shown, page


@pytest.fixture
def completions(prefix, tmp_path):
    """What a real bash offers at the end of a line, in a folder that has job.yaml and data/."""
    (tmp_path / "job.yaml").touch()
    (tmp_path / "data").mkdir()

    def complete(line):
        script = prefix / "share/bash-completion/completions" / line.split()[0]
        # Alt-* inserts every completion, and Ctrl-A goes to the line's start.
        keys = f"set -u; source {shlex.quote(str(script))}\n{line}\x1b*\x01echo \n"
        env = {
            "PATH": f"{prefix}/bin:{os.defpath}",
            "HOME": str(tmp_path),
            "HISTFILE": "",
            "INPUTRC": os.devnull,
        }
        typed = output_of("bash", "--norc", "-i", input=keys, cwd=tmp_path, env=env, start_new_session=True)
        return set(typed.split()[line.count(" ") :])

    return complete


def test_bash_completes_every_command_option_and_op(prefix, completions):
    names = subcommands(prefix)
    assert completions("feedline ") == {*names, "--help", "--version"}
    for command in "cache_admin", "dataset-cache", *(f"feedline {name}" for name in names):
        options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(prefix, *command.split()), re.MULTILINE)
        assert completions(f"{command} --") == {*options, "--help"}
    described = json.loads(output_of(prefix / "bin/feedline", "ops", "--json"))
    assert completions("feedline ops ") == {each["name"] for each in described["ops"] + described["outputs"]}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("feedline expl", {"explain"}),
        ("feedline run ", {"data", "job.yaml"}),
        ("feedline run --json j", {"job.yaml"}),
        ("feedline run --epochs ", set()),
        ("feedline init data -o j", {"job.yaml"}),
        ("cache_admin --start --spilldir ", {"data"}),
        ("cache_admin -p ", set()),
        ("cache_admin --start --pers", {"--persist"}),
    ],
)
def test_bash_offers_files_only_where_they_fit(completions, line, offered):
    assert completions(line) == offered


@pytest.mark.skipif(not shutil.which("dpkg"), reason="not a Debian system")
def test_the_deb_holds_the_tree_and_depends_on_what_it_loads(prefix, tmp_path):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,) = tmp_path.glob(f"feedline_{VERSION}_*.deb")
    output_of("dpkg-deb", "--extract", deb, tmp_path / "root")
    tree = tmp_path / "root/usr"
    assert {path.relative_to(tree) for path in tree.rglob("*")} == {
        path.relative_to(prefix) for path in prefix.rglob("*")
    }
    assert '"/usr/bin/cache_admin"' in (tree / "share/systemd/user/feedline-cache.service").read_text()

    depends = [entry.split()[0] for entry in output_of("dpkg-deb", "--field", deb, "Depends").split(",")]
    provided = {os.path.basename(file) for file in output_of("dpkg", "--listfiles", *depends).splitlines()}
    sections = output_of("readelf", "--dynamic", tree / "lib/libfeedline.so", *tree.glob("bin/*"))
    assert {*re.findall(r"Shared library: \[(.*)\]", sections), "dlpack.h"} - provided == {"libfeedline.so.0"}
