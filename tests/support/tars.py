"""Tar archives and their indexes, by Python's tarfile."""

import gzip
import io
import itertools
import struct
import tarfile


def _as_bytes(content):
    return content if isinstance(content, bytes) else str(content).encode()


def archive(members, form=tarfile.PAX_FORMAT):
    """Of (name, content) pairs or TarInfos. In pax, the time gives each member a header of its own."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
                continue
            info, content = tarfile.TarInfo(member[0]), _as_bytes(member[1])
            info.size, info.mtime = len(content), 1.5
            tar.addfile(info, io.BytesIO(content))
    return out.getvalue()


def members_of(samples, first=0):
    """Each sample is {field: content}, and is numbered unless it has a `__key__`."""
    return [
        (f"{sample.get('__key__', f'{number:05}')}.{field}", content)
        for number, sample in enumerate(samples, first)
        for field, content in sample.items()
        if field != "__key__"
    ]


def write_samples(path, samples, first=0, form=tarfile.PAX_FORMAT):
    """With GZIP if the name says so."""
    content = archive(members_of(samples, first), form)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, 1, mtime=0) if path.name.endswith("gz") else content)
    return path


def _split(member):
    folder, slash, name = member.name.rpartition("/")
    key, _, field = name.partition(".")
    return folder + slash + key, field


def _runs(tar):
    files = (member for member in tar if member.isfile())
    return [(key, list(run)) for key, run in itertools.groupby(files, lambda member: _split(member)[0])]


def read_samples(*paths):
    samples = []
    for path in paths:
        with tarfile.open(path) as tar:
            for key, run in _runs(tar):
                samples.append(
                    {"__key__": key} | {_split(each)[1]: tar.extractfile(each).read() for each in run}
                )
    return samples


def dali_index(path):
    with tarfile.open(path) as tar:
        lines = [
            " ".join(f"{_split(each)[1]} {each.offset_data} {each.size} {each.name}" for each in run)
            for _, run in _runs(tar)
        ]
    return "".join(f"{line}\n" for line in [f"v1.2 {len(lines)}", *lines]).encode()


def energon_index(path):
    with tarfile.open(path) as tar:
        runs = [run for _, run in _runs(tar)]
    last = runs[-1][-1]
    offsets = [*(run[0].offset for run in runs), last.offset_data + -(-last.size // 512) * 512]
    return struct.pack(f"={len(offsets)}Q", *offsets)
