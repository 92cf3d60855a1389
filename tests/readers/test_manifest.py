import json
import os
import shutil
import signal
import struct

import pytest
from support.cache import Outcome, interruption
from support.folders import put_image
from support.hashes import seeded_checksum


def source(manifest="lists/data.manifest", path="data", **options):
    return {"image_folder": {"path": path, **({"manifest": manifest} if manifest else {}), **options}}


def run(feedline, stages=(), env=None, **options):
    return Outcome(feedline.attempt({"source": source(**options), "stages": list(stages)}, env=env))


def skips_the_scan(feedline, **options):
    """A scan would examine all 40 files, and be killed at the 30th."""
    env = interruption("scan", 30, signal.SIGKILL)
    return feedline.attempt({"source": source(**options)}, env=env).returncode == 0


@pytest.fixture
def manifest(feedline, tmp_path):
    for number in range(40):
        put_image(tmp_path / "data" / f"class{number % 3}" / f"{number}.png", number)
    assert run(feedline).warnings == []
    return tmp_path / "lists" / "data.manifest"


def test_it_is_written_once_and_then_stands_in_for_the_scan(feedline, manifest):
    written = manifest.stat()
    assert os.listdir(manifest.parent) == [manifest.name]
    assert skips_the_scan(feedline) and not skips_the_scan(feedline, manifest=None)
    outcome = run(feedline)
    assert (outcome.digests, outcome.warnings) == (run(feedline, manifest=None).digests, [])
    assert manifest.stat().st_ino == written.st_ino
    plan = feedline.call("feedline", "explain", feedline.job_file({"source": source()}), "--json")
    assert json.loads(plan.stdout)["source"]["classes"] == ["class0", "class1", "class2"]


def test_a_flat_folder_may_hold_its_own_manifest(feedline, manifest):
    options = {"path": "data/class0", "manifest": "data/class0/manifest"}
    first, second = run(feedline, **options), run(feedline, **options)
    assert (second.digests, second.warnings) == (first.digests, [])


def test_labels_come_from_the_job_and_not_the_manifest(feedline, manifest):
    for labels in ({"class0": 0, "class2": 1}, {"class0": 5, "class2": 2}):
        outcome = run(feedline, manifest="two", class_indexing=labels)
        assert outcome.warnings == []
        assert outcome.digests == run(feedline, manifest=None, class_indexing=labels).digests


def test_a_killed_scan_leaves_no_manifest(feedline, manifest):
    manifest.unlink()
    assert not skips_the_scan(feedline)
    assert os.listdir(manifest.parent) == []


def test_damage_anywhere_is_noticed_and_mended(feedline, manifest):
    whole, expected = manifest.read_bytes(), run(feedline).digests
    flipped = [
        whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]
        for at in [*range(23, 144, 8), *range(144, len(whole), 277)]
    ]
    for damaged in [*flipped, b"", whole[:5], whole[:60], whole[:-1], whole + b"\0"]:
        manifest.write_bytes(damaged)
        outcome = run(feedline)
        assert outcome.digests == expected
        assert "'lists/data.manifest' is damaged" in outcome.warnings[0]
    assert run(feedline).warnings == [] and skips_the_scan(feedline)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda whole: b"a.jpg,0\n", {}, "is not one of feedline's"),
        (lambda whole: whole[:8] + b"\3" + whole[9:], {}, "a format that this release does not know"),
        (bytes, {"class_indexing": {"class1": 0}}, "other `extensions` or `class_indexing`"),
        (bytes, {"path": "data/class1"}, "lists other files"),
        (bytes, {"path": "copy"}, "another copy"),
    ],
)
def test_a_file_that_is_for_something_else_is_left_alone(feedline, manifest, change, options, reason):
    shutil.copytree(feedline.folder / "data", feedline.folder / "copy")
    content = change(manifest.read_bytes())
    manifest.write_bytes(content)
    outcome = run(feedline, **options)
    assert outcome.digests == run(feedline, manifest=None, **options).digests
    assert reason in outcome.warnings[0]
    assert manifest.read_bytes() == content


def as_version_1(manifest):
    """It has the same layout: a header with the checksum, and the table's counts, entries and names."""
    header, table = manifest[:8] + struct.pack("=Q", 1) + manifest[16:48], manifest[56:]
    names_at = 88 + 40 * sum(struct.unpack_from("=QQ", table))
    checksum = 0
    for part in (header, table[:88], table[88:names_at], table[names_at:]):
        checksum = seeded_checksum(part, checksum)
    return header + struct.pack("=Q", checksum) + table


def test_one_of_version_1_is_used_unless_it_has_clutter_for_a_class(feedline, manifest, tmp_path):
    whole = manifest.read_bytes()
    manifest.write_bytes(as_version_1(whole))
    assert run(feedline).warnings == [] and skips_the_scan(feedline)
    (tmp_path / "data" / "class0").rename(tmp_path / "data" / "@eaDir")
    manifest.write_bytes(as_version_1(whole.replace(b"class0", b"@eaDir")))
    outcome = run(feedline)
    assert outcome.digests == run(feedline, manifest=None).digests
    assert "listed other rows or classes, so it is being written again" in outcome.warnings[0]
    assert run(feedline).warnings == [] and b"@eaDir" not in manifest.read_bytes()


def test_it_follows_the_same_files_to_another_place(feedline, manifest, tmp_path):
    (tmp_path / "data").rename(tmp_path / "moved")
    assert run(feedline, path="moved").warnings == [] and skips_the_scan(feedline, path="moved")


@pytest.mark.parametrize(("name", "reason"), [("lists", "not one of"), ("/proc/list", "cannot write")])
def test_a_place_that_cannot_hold_it_stops_nothing(feedline, manifest, name, reason):
    assert reason in run(feedline, manifest=name).warnings[0]


@pytest.mark.parametrize("name", ["class1/new.png", "new class/1.png"])
def test_an_added_file_is_not_read_but_draws_a_warning(feedline, manifest, tmp_path, name):
    before = run(feedline).digests
    put_image(tmp_path / "data" / name)
    outcome = run(feedline)
    assert outcome.digests == before
    assert "added to or removed from 'data/'" in outcome.warnings[0]


@pytest.mark.parametrize("wrap", [lambda inner: inner, lambda inner: {"concat": [{"source": inner}] * 2}])
@pytest.mark.parametrize("cached_first", [True, False])
def test_a_changed_file_bypasses_the_cache(feedline, running_server, manifest, tmp_path, wrap, cached_first):
    job = {"source": wrap(source()), "stages": ["decode", "cache"]}
    copies = 2 if "concat" in job["source"] else 1
    if cached_first:
        feedline.run({**job, "source": wrap(source(manifest=None))})
        assert Outcome(feedline.attempt(job)).misses == [0]
    file = tmp_path / "data" / "class1" / "7.png"
    for grey in (200, 100):
        before = file.stat()
        put_image(file, grey)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        outcome = Outcome(feedline.attempt(job, "--epochs", 2))
        assert outcome.digests == 2 * feedline.digests({"source": wrap(source(None)), "stages": ["decode"]})
        assert outcome.misses[1] == copies
        assert len(outcome.warnings) == copies and "'data/class1/7.png' has changed" in outcome.warnings[0]
    file.unlink()
    assert "7.png: cannot read the file: No such file" in feedline.failure(job)
