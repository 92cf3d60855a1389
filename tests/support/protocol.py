"""The cache server's messages, as cache/protocol.h has them."""

import struct

STOP, OPEN, RESERVE, CREATE_SESSION, DESTROY_SESSION, REPORT, PRUNE = range(7)
CREATE_STREAM, FIND_STREAM, GROW_RING = range(7, 10)


def message(kind, body=b"", size=None, version=1):
    return struct.pack("=IHHI", 0x6C646566, version, kind, len(body) if size is None else size) + body


def open_request(rows, fingerprint=1, session=0, spilling=False):
    body = struct.pack("=4QqQII256s", fingerprint, 0, 0, 0, rows, 0, session, spilling, b"x" * 256)
    return message(OPEN, body)
