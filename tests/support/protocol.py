"""The cache server's messages, as cache/protocol.h has them."""

import struct

STOP, OPEN, RESERVE, CREATE_SESSION, DESTROY_SESSION, REPORT, PRUNE = range(7)
CREATE_STREAM, FIND_STREAM, GROW_RING, DROP = range(7, 11)
VERSION = 2


def message(kind, body=b"", size=None, version=VERSION):
    return struct.pack("=IHHI", 0x6C646566, version, kind, len(body) if size is None else size) + body


def open_request(rows, fingerprint=1, session=0, spilling=False):
    """Each fingerprint has a family and a kin of its own."""
    body = struct.pack("=4QqQII256s", fingerprint, 0, fingerprint, 0, rows, 0, session, spilling, b"x" * 256)
    widths, evidence, steps = 32, 280, 8 + 12 * 128
    return message(
        OPEN, body + struct.pack("=3QII", fingerprint, 0, 0, 1, 0) + bytes(widths + evidence + steps)
    )
