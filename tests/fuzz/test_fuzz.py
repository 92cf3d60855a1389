"""libFuzzer on each parser, from inputs made here: a short seeded run, or FEEDLINE_FUZZ_SECONDS of each."""

import gzip
import io
import json
import os
import re
import struct
import subprocess
import tarfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import mindrecords, protocol
from support.detection_sets import CATEGORIES, voc_xml
from support.images import encode, noise
from support.parquet import as_bytes
from support.programs import BIN, ROOT
from support.tars import archive, dali_index, energon_index, write_samples
from support.tfrecords import example, field, frame, sequence_example, tensor_proto, write_examples
from support.tokens import COMPRESSORS, index_bytes

SECONDS = os.environ.get("FEEDLINE_FUZZ_SECONDS")
ROWS = [{"id": n, "words": list(range(n % 4)), "weight": [n / 2], "name": b"row %d" % n} for n in range(12)]
FRAMES = b"".join(frame(example(row)) for row in ROWS[:3])
JOB = {
    "source": {"tfrecord": {"files": "records", "columns": ["id"]}},
    "shuffle": True,
    "shard": {"num_shards": 2, "shard_id": 1},
    "stages": [{"batch": 2}],
}
BUCKETS = {"column_names": "words", "bucket_boundaries": [2], "bucket_batch_sizes": [2, 1]}
JOBS = {
    "job.yaml": JOB,
    "lanes.yaml": {**JOB, "shuffle": {"by": "blocks", "buffer_size": 3}},
    "cursors.yaml": {
        **JOB,
        "source": {"tfrecord": {"files": "records", "columns": ["words"]}},
        "stages": [{"bucket_batch_by_length": BUCKETS}, {"shuffle": {"buffer_size": 2}}],
    },
}


def npz(save, **arrays):
    out = io.BytesIO()
    save(out, **arrays)
    return out.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def ready_jobs(feedline):
    for path in sorted((ROOT / "configs").glob("*.yaml")):
        text = re.sub(r"#.*|  - cache.*", "", path.read_text())
        yield re.sub(r"data/\w+", "pictures", text).encode()
    yield json.dumps(JOB).encode()


def saved_states(feedline):
    for name in JOBS:
        feedline.run(feedline.folder / name, "--save-state", "state", "--stop-after", 1)
        yield (feedline.folder / "state").read_bytes()
        feedline.run(feedline.folder / name, "--resume", "state", "--save-state", "state", "--stop-after", 1)
        yield (feedline.folder / "state").read_bytes()
    for ranks, resume in ((4, ()), (3, ("--resume", "state"))):
        other = ("--set", f"shard.num_shards={ranks}", "--save-state", "state", "--stop-after", 1)
        feedline.run(feedline.folder / "lanes.yaml", *resume, *other)
        yield (feedline.folder / "state").read_bytes()


def conversations(feedline):
    def steps(*pairs):
        return b"".join(struct.pack("<BH", client, len(sent)) + sent for client, sent in pairs)

    def reserve(store, size):
        return message(protocol.RESERVE, struct.pack("=QQ", store, size))

    message, name = protocol.message, b"name".ljust(256, b"\0")
    first, second = protocol.open_request(9, session=1, spilling=True), protocol.open_request(99, 2)
    destroy = message(protocol.DESTROY_SESSION, struct.pack("=I", 1))
    return [
        steps(
            (0, first),
            (0, reserve(0, 100)),
            (0, reserve(8, 9000)),
            (1, message(protocol.REPORT)),
            (1, destroy),
        ),
        steps((0, first), (0, reserve(1, 200_000)), (0, b""), (1, second), (1, reserve(2, 200_000))),
        steps(
            (0, first), (0, reserve(1, 9000)), (1, message(protocol.DROP, struct.pack("=I", 1))), (0, first)
        ),
        steps((0, second[:20]), (0, second[20:]), (0, b""), (1, message(protocol.PRUNE))),
        steps(
            (0, message(protocol.CREATE_STREAM, name)),
            (0, message(protocol.GROW_RING, struct.pack("=QQ", 4096, 65536))),
            (1, message(protocol.FIND_STREAM, name)),
            (1, message(protocol.REPORT)),
        ),
        steps((0, message(protocol.CREATE_SESSION)), (1, message(protocol.STOP, version=2))),
    ]


def archives(feedline):
    members = [("d" * 60 + "/" + "n" * 60 + ".cls", 1), ("b.txt", "text")]
    forms = tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT
    seeds = [archive(members, form)[:4096] for form in forms]
    return [*seeds, gzip.compress(seeds[0], mtime=0)]


def archive_indexes(feedline):
    path = write_samples(feedline.folder / "samples.tar", [{"cls": n, "txt": "a"} for n in range(4)])
    return [dali_index(path), energon_index(path)]


def shard_lists(feedline):
    write_samples(feedline.folder / "samples.tar", [{"cls": 1}])
    return [b'{"base": ".", "shardlist": [{"url": "samples.tar", "nsamples": 1, "filesize": 10240}]}']


LEAVES = [
    ([True, None, False] * 4, ["PLAIN", "RLE"]),
    (pa.array([-5, None, 300] * 4, pa.int16()), [None, "DELTA_BINARY_PACKED"]),
    ([[[1, 1 << 60], None], [], None, [[None]]], [None, "PLAIN", "DELTA_BINARY_PACKED"]),
    ([0.5, None, 2.0], ["BYTE_STREAM_SPLIT"]),
    ([["abc", "abd", None], []], [None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]),
    (pa.array([b"abc", b"abd"], pa.binary(3)), ["DELTA_BYTE_ARRAY"]),
    ([b"a" * 40_000, b"bc" * 15_000], [None, "PLAIN"]),
]
CODECS = {"none": 0, "snappy": 1, "gzip": 2, "zstd": 6, "lz4": 7}


def parquet_files(feedline):
    bare = {"store_schema": False, "write_statistics": False}
    for number, (values, encoding) in enumerate((each, one) for each, some in LEAVES for one in some):
        codec = "snappy" if values is LEAVES[-1][0] else list(CODECS)[number % 5 * (number % 2)]
        ways = {"use_dictionary": False, "column_encoding": encoding} if encoding else {}
        for version in ("1.0", "2.0"):
            options = {
                "data_page_version": version,
                "write_page_index": number % 3 == 0,
                "max_rows_per_page": 3,
            }
            yield as_bytes({"n": values}, compression=codec, **bare, **ways, **options)
    table = pa.table(
        {"image": [{"bytes": b"a", "path": None}, {"bytes": None, "path": "records"}], "n": [0, -1]}
    )
    yield as_bytes(table, **bare)


def parquet_pages(feedline):
    for file in parquet_files(feedline):
        metadata = pq.read_metadata(pa.BufferReader(file))
        leaf, chunk = metadata.schema.column(0), metadata.row_group(0).column(0)
        types = ["BOOLEAN", "INT32", "INT64", "", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"]
        codec = CODECS.get(chunk.compression.lower(), 0)
        start = bytes(
            [types.index(leaf.physical_type), leaf.max_repetition_level, leaf.max_definition_level, codec]
        )
        yield start + file[chunk.data_page_offset : 4 + chunk.total_compressed_size]


FEATURE = {"feature": {"b": [{"names": ["x"], "_type": "ClassLabel"}]}, "length": 2, "_type": "List"}
DOCUMENT = b'{"a": [[1, 2], [3, -4]], "b": {"c": "\\u00e9", "d": [NaN, 1e3]}, "e": [true], "f": null}'


def write_mindrecord(feedline, rows=12, version="3.0"):
    path = feedline.folder / "mind"
    mindrecords.write_file(path, mindrecords.SCHEMA, mindrecords.rows_of_every_type(rows, 9), version)
    return path


def mindrecord_pages(feedline):
    for version in ("2.0", "3.0"):
        path = write_mindrecord(feedline, 9, version)
        header, content = mindrecords.header_of(path), path.read_bytes()
        starts = range(header["header_size"], len(content), header["page_size"])
        pages = [
            content[at : at + page["page_size"]] for at, page in zip(starts, header["page"], strict=True)
        ]
        yield b"PAGE".join([json.dumps(header, separators=(",", ":")).encode(), *pages])


def mindrecord_index(feedline):
    path = write_mindrecord(feedline)
    with mindrecords.database(path) as connection:
        connection.executescript("PRAGMA page_size = 512; VACUUM")
    return [mindrecords.index_of(path).read_bytes()]


def mindrecord_parts(feedline):
    write_mindrecord(feedline)
    rows = mindrecords.rows_of_every_type(12, 9)[::3]
    return [part[8:] for row in rows for part in mindrecords.parts_of(mindrecords.SCHEMA, row)]


SCHEMA = {
    "numRows": 3,
    "columns": {"id": {"type": "int32", "rank": 0}, "words": {"type": "int64", "rank": 1, "shape": [-1]}},
}
# An empty image, two strings of width 100 in version 2, and a label.
UNPADDED_ROW = bytes([0, 0, 13, 1, 2, 100, 2, 5]) + bytes(4) + b"\x01a\x02bc"


def coco_seeds(feedline):
    shared = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 4.5, 4], "keypoints": [1, 2, 2] * 5}
    outlines = [[[1, 1, 7, 2.5, 3, 7]], *({"size": [8, 8], "counts": runs} for runs in ([9, 5, 50], "95b1"))]
    images = [{"id": 1, "file_name": "a.png", "height": 8, "width": 8}]
    objects = [{**shared, "segmentation": outline} for outline in outlines]
    return [
        json.dumps({"images": images, "annotations": annotations, "categories": CATEGORIES}).encode()
        for annotations in (objects, [{"segments_info": objects, "image_id": 1}])
    ]


SEEDS = {
    "coco": coco_seeds,
    "coco_stuff": coco_seeds,
    "voc": lambda feedline: [voc_xml(8, 8, [("cat", [1, 2, 3, 4.5], 1)]).encode()],
    "tfrecord": lambda _: [FRAMES, gzip.compress(FRAMES, mtime=0) * 2, zlib.compress(FRAMES)],
    "example": lambda _: [
        *map(example, ROWS[:4]),
        *(sequence_example(ROWS[1], {"steps": steps}) for steps in ([[1, 2], [3]], [[b"a\0", b""], []])),
    ],
    "lines": lambda _: [
        compress(b'\xef\xbb\xbf{"a": [1, 2], "b": "\xc3\xa9"}\r\n\n{"a": [3, 4, 5, 6], "c": 1}') * 2
        for compress in COMPRESSORS.values()
    ],
    "tokens": lambda _: [
        index_bytes([5, 0, 3, 4], [0, 2, 2, 4], np.uint16),
        index_bytes([6], [0, 1], np.int32) + b"\0",
        npy(np.arange(8, dtype=np.uint16).reshape(2, 4)),
        struct.pack("<3i", 20240520, 1, 4).ljust(1032, b"\0"),
    ],
    "tar": archives,
    "tar_fields": lambda _: [
        DOCUMENT,
        b" 12\n",
        npy(np.eye(2, dtype=">f4")),
        gzip.compress(b"text", mtime=0),
    ],
    "json": lambda _: [DOCUMENT, b'[["a", "\\ud83d\\ude00"], -Infinity, 18446744073709551615, [[], []]]'],
    "tar_index": archive_indexes,
    "wids": shard_lists,
    "energon": lambda _: [b"exclude: [a, b/x/1]\nsplit_parts:\n  train: [a, b]\n  val: [c]"],
    "journal": lambda _: [
        f"feedline output 3\njob {1:032}\nsource {2:032}\nrank 0 of 0\n".encode().ljust(128, b"\0")
        + b"\1" * 16,
        "-".join([f"{n:016x}" for n in range(4)]).encode(),
    ],
    "bucket_listing": lambda _: [
        b"<ListBucketResult><Contents><Key>a/c+%2B</Key><Size>3</Size><ETag>&#34;e&#34;</ETag></Contents>"
        b"<CommonPrefixes><Prefix>a/d/</Prefix></CommonPrefixes><IsTruncated>true</IsTruncated>"
        b"<NextContinuationToken>t</NextContinuationToken><EncodingType>url</EncodingType></ListBucketResult>"
    ],
    "hub_listing": lambda _: [
        b'[{"type": "file", "path": "a/b", "size": 1, "lfs": {"oid": "c"}}, '
        b'{"type": "directory", "path": "d"}]',
        b'<http://a/b>; rel="prev", </c?d>; rel="next"',
    ],
    "aws_file": lambda _: [b'[profile "a b"]\r\n# c\nKey = d\ns3 =\n  e: f\n[default]'],
    "url": lambda _: [
        b"https://a:b@c/d/{0..1}.tar?sig=e&f=g#h::http://query-0123456789ab@[::1]:2/i",
        b"hf://datasets/a/b@refs/pr/1/c%20/",
    ],
    "schema": lambda _: [json.dumps(SCHEMA).encode()],
    "npy": lambda _: [
        npy(np.eye(3, dtype=">f4")),
        npy(np.array(["a", "bc"])),
        npy(np.arange(4, dtype=np.uint8)),
        npy(np.ones((3, 2), [("é", ">c8"), ("p", [("x", "?"), ("t", "U2")], (2,))], order="F")),
        npz(np.savez, x=np.eye(2)),
        npz(np.savez_compressed, a=np.arange(3), b=np.eye(3, order="F"), scale=2),
    ],
    "list": lambda _: [
        b'# made by hand\n#id,label,weight\na,"[1, 10]",NaN\n#b,2,3\nc,[],-inf\n',
        b"2\nlabel weight\nthe input.x True 1\n",
        b'image,label,weight\r\na.jpg,cat,1.5\r\n"b,c.jpg",dog,2\r\n',
        b"a.jpg;1;0,5\nb.jpg;2;1,5\n",
    ],
    "tensor": lambda _: [
        tensor_proto(1, (2, 3), field(4, bytes(24))),
        tensor_proto(2, (3,), field(6, bytes(16))),
        tensor_proto(9, (2, 2), field(10, b"\x01\x80\x01")),
        tensor_proto(7, (3,), field(8, b"ab") + field(8, b"")),
    ],
    "parquet": parquet_files,
    "page": parquet_pages,
    "features": lambda _: [
        json.dumps({"info": {"features": {"a": each}}}).encode()
        for each in (FEATURE, {"b": {"shape": [2, None], "_type": "Array2D"}})
    ],
    "mindrecord": mindrecord_pages,
    "mindrecord_index": mindrecord_index,
    "mindrecord_row": mindrecord_parts,
    "job": ready_jobs,
    "state": saved_states,
    "index": lambda _: [bytes(size) for size in (48, 56, 108, 200)],
    "ledger": lambda _: [bytes(size) for size in (128, 152, 176, 224)],
    "mark": lambda _: [b'{"version": 1, "files": ["x.npy", "y.npy"]}', b'{"version": 1, "files": []}'],
    "shards": lambda _: [b"t-*\na/t-00000-of-00003.gz\na/t-00002-of-00003.gz", b"?-*\nt-1-of-2\nt-2-of-2"],
    "pattern": lambda _: [b"p{0..2}", b"p{00..01}", b"{p{0,1},[p]?,**}", b"p{,0}{0..1}"],
    "spill": lambda _: [
        struct.pack("<H", kept) + bytes(size) for kept, size in [(65535, 600), (65535, 64), (400, 99)]
    ],
    "snapshot": lambda _: [bytes(size) for size in (240, 40, 59)],
    "parcel": lambda _: [bytes(size) for size in range(600, 604)],
    "brief": lambda _: [
        b'{"version": 1, "rank": 1, "ranks": 4, "local_ranks": 2, "plan": "0", "state": "{}"}'
    ],
    "part": lambda _: [
        b"feedline part 1: 0 to 2, run %016x, staged 0, plan %032x, job %032x, source %032x" % (1, 2, 3, 4)
    ],
    "protocol": conversations,
    "row": lambda _: [bytes([2, 2, 1, 1, 4]).ljust(64, b"\0"), UNPADDED_ROW],
    "image": lambda _: [
        *(
            encode(noise(24, 40, 3), "JPEG", subsampling=kind, restart_marker_blocks=kind)
            for kind in (0, 1, 2)
        ),
        *(encode(noise(6, 5, channels), "PNG") for channels in (3, 4)),
        *(encode(noise(6, 5, 3), kind) for kind in ("BMP", "PPM", "GIF", "TIFF")),
        *(encode(noise(6, 5), kind) for kind in ("BMP", "PPM")),
        b"P2 2 2 9 # nine\n1 2 3 4",
    ],
}


@pytest.mark.parametrize("target", SEEDS)
def test_parser(feedline, tmp_path, target):
    write_examples(tmp_path / "records", ROWS)
    for name, job in JOBS.items():
        (tmp_path / name).write_text(json.dumps(job))
    (tmp_path / "pictures" / "class").mkdir(parents=True)
    (tmp_path / "pictures" / "class" / "a.png").write_bytes(encode(noise(8, 8, 3), "PNG"))
    (tmp_path / "pictures" / "list").write_text("class/a.png 0\n")
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(SEEDS[target](feedline)):
        (tmp_path / "corpus" / str(number)).write_bytes(seed)
    length = f"-max_total_time={SECONDS}" if SECONDS else "-runs=1000"
    command = [BIN / "fuzz_targets", "corpus", "-seed=1", "-timeout=30", "-max_len=4096", length]
    # A size that passes the limits may still be more than there is. That must be an error and no more.
    variables = {**feedline.env, "FUZZ_TARGET": target, "ASAN_OPTIONS": "allocator_may_return_null=1"}
    result = subprocess.run(
        command, cwd=tmp_path, env=variables, capture_output=True, text=True, errors="replace"
    )
    print(target, *re.findall(r"^#\d+\s+DONE.*", result.stderr, re.MULTILINE))
    assert result.returncode == 0, result.stderr[-6000:]
