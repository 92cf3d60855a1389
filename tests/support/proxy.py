"""An HTTP server on loopback that adds latency and faults, and counts. `Proxy` stands in front of another."""

import contextlib
import dataclasses
import random
import socket
import struct
import threading
from urllib.parse import parse_qsl, unquote

FAULTS = ("429", "500", "503", "reset", "stall", "short", "whole")


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict  # By their names in lower case.
    body: bytes
    fault: str | None = None
    status: int = 0
    sent: int = 0  # Bytes of the reply's body.

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def is_listing(self):
        return "list-type" in self.query

    @property
    def is_read(self):
        return self.method == "GET" and not self.is_listing


def one_in(count, faults=FAULTS, seed=0):
    """For `Server.fault`."""
    rng = random.Random(seed)
    return lambda request: rng.choice(faults) if rng.randrange(count) == 0 else None


def s3_error(status, code):
    return status, {"content-type": "application/xml"}, f"<Error><Code>{code}</Code></Error>".encode()


def _read_head(stream):
    first = stream.readline().decode("latin-1").split(maxsplit=2)
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return first, headers


def _read_body(stream, headers):
    if headers.pop("transfer-encoding", None) != "chunked":
        return stream.read(int(headers.get("content-length", 0)))
    pieces = []
    while size := int(stream.readline(), 16):
        pieces.append(stream.read(size + 2)[:-2])
    stream.readline()
    return b"".join(pieces)


def _head(first, headers):
    return "".join(
        [f"{first}\r\n", *(f"{name}: {value}\r\n" for name, value in headers.items()), "\r\n"]
    ).encode("latin-1")


class Server:
    """`answer(request)` gives a status, headers and a body.

    `fault(request)` gives None, such a reply, or one of:

    a status  that error, as S3 words it
    "reset"   the connection is reset with no reply
    "lost"    the same, but after the request has had its effect
    "stall"   no reply, until the client hangs up
    "short"   half of the body, and then the connection is closed
    "hang"    half of the body, and then nothing
    "whole"   the Range header is ignored
    """

    def __init__(self, answer=None, tls=None):
        if answer:
            self.answer = answer
        self.latency = 0.0
        self.fault = lambda request: None
        self.requests = []
        self.connections = self.in_flight = self.most_in_flight = 0
        self._tls, self._lock, self._stopped, self._open = tls, threading.Lock(), threading.Event(), set()
        self.port = 0
        self.listen()
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def bytes(self):
        return sum(request.sent for request in self.requests)

    def listen(self):
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
        self._acceptor.start()

    def go_down(self):
        """End all connections and refuse new ones, until `listen()`."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for each in list(self._open):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self.go_down()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    client = self._tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
                self.connections += 1
                self._open.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, client.makefile("rb") as stream:
            while (head := _read_head(stream))[0]:
                (method, target, _), headers = head
                request = Request(method, target, headers, _read_body(stream, headers))
                if len(request.body) < int(headers.get("content-length", 0)) or not self._handle(
                    request, client
                ):
                    break
        self._open.discard(client)
        self.hung_up()

    def hung_up(self):
        """On the thread of a connection that has ended."""

    def _handle(self, request, client):
        """Whether the connection goes on."""
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            fault = request.fault = self.fault(request)
            if self.latency:
                self._stopped.wait(self.latency)
            reply = self._reply(request, fault)
        finally:
            with self._lock:
                self.in_flight -= 1
        if fault in ("reset", "lost"):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        if reply:
            request.status, headers, body = reply
            is_head = request.method == "HEAD"
            headers = (
                {"content-length": len(body), **headers}
                if is_head
                else {**headers, "content-length": len(body)}
            )
            body = b"" if is_head else body[: len(body) // 2] if fault in ("short", "hang") else body
            request.sent = len(body)
            client.sendall(_head(f"HTTP/1.1 {request.status} -", headers) + body)
        if fault == "stall" or (fault == "hang" and request.method != "HEAD"):
            client.recv(1)
        return fault not in ("stall", "hang", "short")

    def _reply(self, request, fault):
        if isinstance(fault, tuple):
            return fault
        if fault in ("reset", "stall"):
            return None
        if fault and fault.isdigit():
            return s3_error(int(fault), "SlowDown" if fault in ("429", "503") else "InternalError")
        if fault == "whole":
            request = dataclasses.replace(
                request, headers={n: v for n, v in request.headers.items() if n != "range"}
            )
        return self.answer(request)


class Proxy(Server):
    """Requests go on unchanged, so their signatures hold."""

    def __init__(self, port, tls=None):
        self._upstream, self._own = ("127.0.0.1", port), threading.local()
        super().__init__(tls=tls)

    def answer(self, request):
        if not hasattr(self._own, "socket"):
            self._own.socket = socket.create_connection(self._upstream)
            self._own.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._own.stream = self._own.socket.makefile("rb")
        self._own.socket.sendall(
            _head(f"{request.method} {request.target} HTTP/1.1", request.headers) + request.body
        )
        first, headers = _read_head(self._own.stream)
        if not first:
            raise ConnectionResetError
        body = b"" if request.method == "HEAD" else _read_body(self._own.stream, headers)
        if headers.pop("connection", None) == "close":
            self.hung_up()
        return int(first[1]), headers, body

    def hung_up(self):
        if hasattr(self._own, "socket"):
            self._own.stream.close()
            self._own.socket.close()
            del self._own.socket
