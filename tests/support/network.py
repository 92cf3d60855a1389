"""A network that has only loopback, so that no test of a store can reach anything but its own servers."""

import contextlib
import ctypes
import fcntl
import functools
import os
import socket
import struct

import pytest

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
OWN = "/proc/thread-self/ns/net"
LIBC = ctypes.CDLL(None, use_errno=True)


def _call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _has_only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def _raise_loopback():
    with socket.socket() as control:
        if (
            not struct.unpack("16sH22x", fcntl.ioctl(control, SIOCSIFFLAGS - 1, struct.pack("40s", b"lo")))[1]
            & IFF_UP
        ):
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@functools.cache
def only_network():
    """One for the process, since the library's threads stay in the one that they started in."""
    return Network()


class Network:
    """A namespace belongs to a thread, and is inherited by the threads and processes that it starts."""

    def __init__(self):
        self._descriptor = None
        with open(OWN) as outer:
            try:
                _call(LIBC.unshare, CLONE_NEWNET)
            except OSError as error:
                if _has_only_loopback():
                    return
                report = pytest.fail if os.environ.get("CI") else pytest.skip
                report(f"no network namespace ({error.strerror}); run as root, or with `make test-stores`")
            self._descriptor = os.open(OWN, os.O_RDONLY)
            try:
                _raise_loopback()
            finally:
                _call(LIBC.setns, outer.fileno(), CLONE_NEWNET)

    @contextlib.contextmanager
    def entered(self):
        if self._descriptor is None:
            yield
            return
        with open(OWN) as outer:
            _call(LIBC.setns, self._descriptor, CLONE_NEWNET)
            try:
                assert _has_only_loopback()
                yield
            finally:
                _call(LIBC.setns, outer.fileno(), CLONE_NEWNET)
