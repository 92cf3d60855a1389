"""What a server of release 0.1 kept with --persist. FEEDLINE_REFERENCE_BUILD names that release's build."""

import ctypes
import ctypes.util
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from support.folders import put_image
from support.hashes import chained, checksummed, seeded_checksum
from support.programs import TIMEOUT

SESSION, UNUSED_SESSION = 77, 78


class Value(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("bytes", ctypes.c_char_p)]


def write_lmdb(path, items):
    lmdb, no_subdirectory_or_lock = ctypes.CDLL(ctypes.util.find_library("lmdb")), 0x404000
    environment, transaction, table = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint()
    assert lmdb.mdb_env_create(ctypes.byref(environment)) == 0
    assert lmdb.mdb_env_open(environment, bytes(path), no_subdirectory_or_lock, 0o600) == 0
    assert lmdb.mdb_txn_begin(environment, None, 0, ctypes.byref(transaction)) == 0
    assert lmdb.mdb_dbi_open(transaction, None, 0, ctypes.byref(table)) == 0
    for pair in items.items():
        assert (
            lmdb.mdb_put(transaction, table, *(ctypes.byref(Value(len(each), each)) for each in pair), 0) == 0
        )
    assert lmdb.mdb_txn_commit(transaction) == 0
    lmdb.mdb_env_close(environment)


def write_by_description(server, folder):
    """The files of format 1 for the job `image_folder, cache`, made from the description of that format."""
    files = sorted(folder.glob("*/*"))
    labels = [int(file.parent.name[-1]) for file in files]
    steps = ["image_folder", 1, None, 0, None, None, "path", 0, "extensions", "class_indexing"]
    steps += [0, "with_path", 0, "with_names", "manifest"]
    content = [str(folder), None]
    for file, label in zip(files, labels, strict=True):
        status = file.stat()
        stamp = struct.pack("=3q", status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        content += [str(file.relative_to(folder)), stamp, label]
    fingerprint = chained(*steps, *content, 1, "uint8[-1]", 1, "int32[]", 4, len(files))
    low, high = struct.unpack("=QQ", fingerprint)

    entries, records, start = b"", b"", 24 + 8 * len(files)
    for number, (file, label) in enumerate(zip(files, labels, strict=True)):
        image = file.read_bytes()
        assert len(image) < 128, "its length is one byte of a varint"
        row = bytes([len(image), 0, 0, 0]) + struct.pack("=i", label) + image
        row += bytes(-len(row) % 8)
        record = struct.pack("=Q", len(row)) + row
        record = struct.pack("=Q", seeded_checksum(record, 1, low, high, number)) + record
        entries += struct.pack("=Q", 3 | (start + len(records)) // 8 << 5 | len(record) // 8 << 47)
        records += record

    directory = server.spill / f"feedline-{os.geteuid()}-{server.port}-persistent"
    directory.mkdir()
    header = b"feedrows" + struct.pack("=QQ", 1, len(files))
    (directory / f"{SESSION}-{high:016x}{low:016x}.rows").write_bytes(header + entries + records)
    cache = (
        fingerprint
        + chained(*steps, str(folder))
        + struct.pack("=qQQ256s", len(files), 1, SESSION, bytes(folder))
    )
    values = {b"version": struct.pack("=Q", 1), b"sessions": struct.pack("=II", SESSION, UNUSED_SESSION)}
    write_lmdb(
        directory / "catalogue.mdb",
        {key: checksummed(value) for key, value in {**values, b"caches": cache}.items()},
    )
    return [SESSION, UNUSED_SESSION], {
        "source": {"image_folder": folder},
        "stages": [{"cache": {"session_id": SESSION}}],
    }


def write_by_the_release(server, folder):
    if "FEEDLINE_REFERENCE_BUILD" not in os.environ:
        pytest.skip("FEEDLINE_REFERENCE_BUILD is not set")

    def call(program, *arguments):
        command = [Path(os.environ["FEEDLINE_REFERENCE_BUILD"]) / "bin" / program, *arguments, "--json"]
        return json.loads(subprocess.check_output(command, env=server.feedline.env, timeout=TIMEOUT))

    call("cache_admin", "--start", "--spilldir", server.spill, "--persist")
    sessions = [call("cache_admin", "-g")["session_id"] for _ in range(2)]
    job = {
        "source": {"image_folder": folder},
        "stages": ["decode", {"resize": 9}, {"cache": {"session_id": sessions[0]}}],
    }
    call("feedline", "run", server.feedline.job_file(job))
    call("cache_admin", "--stop")
    return sorted(sessions), job


@pytest.mark.parametrize("write", [write_by_description, write_by_the_release])
def test_its_sessions_and_rows_open_and_then_follow_changes(server, tmp_path, write):
    for number in range(9):
        put_image(tmp_path / "data" / f"class{number % 3}" / f"{number}.png", number, (30 + number, 20))
    sessions, job = write(server, tmp_path / "data")

    def restart_and_run():
        server.attempt("--stop")
        assert server.ask("--start", "--spilldir", server.spill, "--persist")["warnings"] == []
        assert server.info()["sessions"] == sessions and server.cache()["disk_rows"] >= 9
        run = server.run(job, epochs=2)
        assert run.digests == server.feedline.digests({**job, "stages": job["stages"][:-1]}, "--epochs", 2)
        return run.disk_hits[0], sum(run.misses), run.warnings

    # A start that changes the catalogue, but does not use the cache, must not lose it either.
    server.start("--spilldir", server.spill, "--persist")
    sessions = sorted([*sessions, server.new_session()])
    assert [restart_and_run(), restart_and_run()] == [(9, 0, [])] * 2
    put_image(tmp_path / "data" / "class0" / "!.png", 99)
    assert [restart_and_run(), restart_and_run()] == [(9, 1, []), (10, 0, [])]
