"""The source `webdataset`: archives, their samples and their indexes."""

import bz2
import gzip
import json
import lzma
import os
import re
import subprocess
import tarfile

import numpy as np
import pytest
from support.looking import put_files
from support.tars import archive, dali_index, energon_index, members_of, read_samples, write_samples

SAMPLES = [{"bin": bytes([n]) * (n * 300), "cls": n} for n in range(6)]


def job(files="data.tar", on_error="raise", **options):
    return {"source": {"webdataset": {"files": files, **options}}, "on_error": on_error}


def labels(feedline, job):
    return [int(each) for each in feedline.items(job)["cls"]]


def keyed(feedline, files="data.tar"):
    rows = feedline.items(job(files, columns={"key": "__key__", "bin": None}))
    return [(key.item().decode(), data.tobytes()) for key, data in zip(rows["key"], rows["bin"], strict=True)]


def entry(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


@pytest.mark.parametrize("form", ["v7", "ustar", "gnu", "oldgnu", "pax"])
def test_what_gnu_tar_writes(feedline, tmp_path, form):
    keys = ["a b", "d.e/é", *([] if form == "v7" else ["x" * 90 + "/" + "y" * 96])]
    keys += [] if form in ("v7", "ustar") else ["z" * 200]
    put_files(tmp_path / "in", {f"{key}.{field}": key.encode() for key in keys for field in ("bin", "txt")})
    for name in ("data.tar", "data.tgz"):
        command = ["tar", "--sort=name", f"--format={form}", "-caf", name, "-C", "in", "."]
        subprocess.run(command, cwd=tmp_path, check=True)
    assert keyed(feedline, "data.*") == [(f"./{key}", key.encode()) for key in keys] * 2


def test_what_belongs_to_no_sample_is_passed_over(feedline, tmp_path):
    first = [
        ("x^2.bin", b"like a ZLIB header"),
        entry("d.e", tarfile.DIRTYPE),
        ("d.e/a.bin", b"a"),
        ("d.e/._a.bin", b"of macOS"),
        ("README", b"no dot"),
        entry("link.bin", tarfile.SYMTYPE, "d.e/a.bin"),
        ("d.e/a.txt", b"still a's"),
        ("__meta__/b.bin", b""),
        ("b.BIN", b""),
    ]
    (tmp_path / "data.tar").write_bytes(
        archive(first, tarfile.GNU_FORMAT) + archive([("d.e/a.bin", b"joined")])
    )
    write_samples(tmp_path / "data2.tar", [])
    expected = [("x^2", b"like a ZLIB header"), ("d.e/a", b"a"), ("b", b""), ("d.e/a", b"joined")]
    assert keyed(feedline, "data*.tar") == expected


def test_sizes_in_base_256_and_in_pax_headers(feedline, tmp_path):
    def with_size(header, size):
        header = header[:124] + size + header[136:148] + b" " * 8 + header[156:]
        return header[:148] + b"%06o\0 " % sum(header) + header[156:]

    info = tarfile.TarInfo("b.bin")
    info.pax_headers = {"size": "3"}
    gnu = with_size(tarfile.TarInfo("a.bin").tobuf(tarfile.GNU_FORMAT), b"\x80" + (3).to_bytes(11, "big"))
    content = gnu + b"abc".ljust(512, b"\0") + info.tobuf() + b"def".ljust(512 * 3, b"\0")
    (tmp_path / "data.tar").write_bytes(content)
    expected = [(each["__key__"], each["bin"]) for each in read_samples(tmp_path / "data.tar")]
    assert keyed(feedline) == expected == [("a", b"abc"), ("b", b"def")]


@pytest.mark.parametrize(
    ("suffix", "shuffle"), [("tar", True), ("tar.gz", True), ("tar", {"by": "files"})], ids=str
)
def test_a_shuffle_covers_all_shards_and_resumes_on_other_ranks(feedline, tmp_path, suffix, shuffle):
    random = np.random.default_rng(0)
    for shard, (first, end) in enumerate([(0, 3), (3, 50), (50, 60)]):
        samples = [{"bin": random.bytes(n % 7 * 20_000), "cls": n} for n in range(first, end)]
        write_samples(tmp_path / f"part-{shard:03}.{suffix}", samples, first)

    def rank(count, number, *arguments):
        ranked = job(f"part-{{000..002}}.{suffix}", columns="cls")
        ranked |= {"shuffle": shuffle, "shard": {"num_shards": count, "shard_id": number}}
        return [int(each) for each in feedline.items(ranked, *arguments)["cls"]]

    ranks = [rank(2, number) for number in range(2)]
    assert list(map(len, ranks)) == [30, 30] and sorted(ranks[0] + ranks[1]) == list(range(60))
    assert min(ranks[0][:15]) < 20 and max(ranks[0][:15]) >= 40
    rank(2, 0, "--stop-after", 6, "--save-state", "state")
    rest = [label for number in range(3) for label in rank(3, number, "--resume", "state")]
    assert sorted(ranks[0][:6] + ranks[1][:6] + rest) == list(range(60))


def test_the_cache_serves_samples_until_they_change(feedline, running_server, tmp_path):
    cached = job() | {"stages": ["cache"]}
    write_samples(tmp_path / "data.tar", SAMPLES)
    cold, warm = feedline.run(cached, "--epochs", 2)
    assert (warm["digest"], warm["cache"]["memory_hits"]) == (cold["digest"], len(SAMPLES))
    write_samples(tmp_path / "data.tar", [sample | {"cls": 9} for sample in SAMPLES])
    assert labels(feedline, cached) == [9] * len(SAMPLES)


WHOLE = archive(members_of(SAMPLES), tarfile.USTAR_FORMAT)
FOURTH = WHOLE.index(b"00003.bin")
DAMAGE = {
    "in data": (WHOLE[: FOURTH + 700], 3, "the file is truncated: it ends after 700"),
    "in a header": (WHOLE[: FOURTH + 100], 3, "it ends inside a member's header"),
    "between members": (WHOLE[:FOURTH], 2, "it lacks the zeros that end an archive"),
    "a header's checksum": (WHOLE[:FOURTH] + b"x" + WHOLE[FOURTH + 1 :], 3, "header is damaged"),
    "zeros": (gzip.compress(WHOLE[:FOURTH] + bytes(17 << 20), 1), 3, "more than 16 MiB of zeros"),
    "GZIP": (gzip.compress(WHOLE[: FOURTH + 700], 0)[:-20], 3, "truncated"),
    "a long name": (WHOLE[:FOURTH] + archive([("n" * 5000 + ".bin", b"")]), 3, "limit of 4,096 bytes"),
    "dots": (
        WHOLE[:FOURTH] + archive([(f"i.{n}.bin", b"") for n in range(1025)]),
        3,
        "ends at the first dot",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_the_rest_of_a_damaged_archive_is_one_bad_row(feedline, tmp_path, name):
    content, sound, cause = DAMAGE[name]
    (tmp_path / "data.tar").write_bytes(content)
    assert re.search(f"data.tar, record {sound}: .*{cause}", feedline.failure(job()))
    assert labels(feedline, job(on_error="skip")) == list(range(sound))


def test_a_sample_of_a_gigabyte_is_refused_unread(feedline, tmp_path):
    info = tarfile.TarInfo("huge.bin")
    info.size = 9 << 30
    (tmp_path / "data.tar").write_bytes(WHOLE[:FOURTH] + info.tobuf(tarfile.GNU_FORMAT))
    os.truncate(tmp_path / "data.tar", 10 << 30)
    assert "record 3: the sample is beyond the limit of 1 GiB" in feedline.failure(job())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bz2.compress(WHOLE), "compressed with bzip2"),
        (lzma.compress(WHOLE), "compressed with xz"),
        (b"<html>" * 200, "this is not a tar archive"),
        (archive([("README", b"")]), "there are no samples"),
        (archive([("a.bin", b""), ("a.BIN", b"")]), "has the field 'bin' twice"),
    ],
    ids=range(5),
)
def test_a_file_without_samples_is_named_for_what_it_is(feedline, tmp_path, content, cause):
    (tmp_path / "data.tar").write_bytes(content)
    assert cause in feedline.failure(job())


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_sparse_member_is_refused(feedline, tmp_path, form):
    put_files(tmp_path, {"a.bin": b"x"})
    os.truncate(tmp_path / "a.bin", 1 << 20)
    subprocess.run(["tar", "-Scf", "data.tar", f"--format={form}", "a.bin"], cwd=tmp_path, check=True)
    assert "is a sparse file" in feedline.failure(job())


@pytest.mark.parametrize("suffix", ["tar", "tgz"])
@pytest.mark.parametrize("options", [{}, {"columns": ["bin", "cls"]}, {"nullable": "cls"}], ids=str)
def test_members_that_are_not_adjacent_are_named_as_the_cause(feedline, tmp_path, suffix, options):
    content = archive(sorted(members_of(SAMPLES), key=lambda member: member[0][-3:]))
    (tmp_path / "data").write_bytes(content if suffix == "tar" else gzip.compress(content))
    assert re.search("'00000', are not adjacent.*--sort=name", feedline.failure(job("data", **options)))


def test_so_they_are_in_a_later_archive_and_so_are_links(feedline, tmp_path):
    write_samples(tmp_path / "0.tar", [{"bin": bytes(9 << 20), "cls": 0}])
    (tmp_path / "1.tar").write_bytes(archive([("a.bin", b""), ("b.bin", b""), ("a.cls", 1), ("b.cls", 2)]))
    (tmp_path / "2.tar").write_bytes(archive([("a.bin", b""), entry("a.cls", tarfile.LNKTYPE, "b.cls")]))
    assert re.search("1.tar, record 0: .*not adjacent", feedline.failure(job("[01].tar")))
    assert re.search("2.tar, record 0: .*--hard-dereference", feedline.failure(job("[02].tar")))


INDEXES = {"data.idx": dali_index, "data.tar.idx": energon_index}


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_file_spares_the_walk_and_changes_no_row(feedline, tmp_path, name):
    samples = [{"__key__": f"a {n}", "bin": bytes([n % 256]) * 30_000, "cls": n} for n in range(400)]
    path = write_samples(tmp_path / "data.tar", samples)
    shuffled = job("data*") | {"shuffle": {"by": "blocks", "buffer_size": 100}}
    expected = feedline.digests(shuffled, env={"XDG_CACHE_HOME": str(tmp_path / "other")})
    (tmp_path / name).write_bytes(INDEXES[name](path))
    result = feedline.attempt(shuffled)
    assert ([epoch["digest"] for epoch in json.loads(result.stdout)["epochs"]], result.stderr) == (
        expected,
        "",
    )
    # A walk would end at this header, and the index goes on.
    path.write_bytes(path.read_bytes().replace(b"a 300.bin", b"b 300.bin"))
    assert labels(feedline, job(on_error="skip", columns="cls")) == [n for n in range(400) if n != 300]


@pytest.mark.parametrize("name", INDEXES)
@pytest.mark.parametrize("indexed", [SAMPLES[:4], SAMPLES[::-1], SAMPLES * 9, None], ids=range(4))
def test_an_index_of_another_archive_is_ignored_with_a_warning(feedline, tmp_path, name, indexed):
    index = INDEXES[name](write_samples(tmp_path / "data.tar", indexed or SAMPLES))
    (tmp_path / name).write_bytes(index if indexed else index[:-20])
    write_samples(tmp_path / "data.tar", SAMPLES)
    result = feedline.attempt(job())
    assert f"ignored the index '{tmp_path / name}'" in result.stderr
    assert json.loads(result.stdout)["epochs"][0]["samples"] == len(SAMPLES)


def test_a_wids_index_lists_the_archives(feedline, tmp_path):
    paths = [write_samples(tmp_path / f"set/tars/{n}.tar", SAMPLES[2 * n : 2 * n + 2]) for n in range(3)]
    shards = [{"url": path.name, "nsamples": 2, "filesize": path.stat().st_size} for path in paths[1:]]
    index = {"__kind__": "wids-shard-index-v1", "wids_version": 1, "base": "tars", "shardlist": shards}
    (tmp_path / "set/index.json").write_text(json.dumps(index))
    assert labels(feedline, job("set/index.json")) == [2, 3, 4, 5]
    assert labels(feedline, job("set/index.json::set/tars/0.tar")) == list(range(6))
    assert "Rows      4" in feedline.call("feedline", "inspect", "set/index.json").stdout
    os.truncate(paths[2], 512)
    assert "'set/tars/2.tar' has 512 bytes, and 'set/index.json' says" in feedline.failure(
        job("set/index.json")
    )


def test_a_pipe_is_refused_and_not_run(feedline, tmp_path):
    assert "a job runs no command" in feedline.failure(job("pipe:touch ran"), status=2)
    assert "a job runs no command" in feedline.call("feedline", "inspect", "pipe:touch ran").stderr
    assert not (tmp_path / "ran").exists()
