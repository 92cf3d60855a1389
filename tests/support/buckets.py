"""A real MinIO on loopback, and a small client of its own that owes nothing to the library's."""

import hashlib
import hmac
import http.client
import itertools
import json
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote
from xml.etree import ElementTree

KEY, SECRET, REGION = "made-up-key", "made-up-secret-4f1c9a", "eu-test-1"


def free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


def signature(method, path, query, headers, payload, stamp, *, secret=SECRET, region=REGION, service="s3"):
    """Signature Version 4. `headers` has the signed ones, by their names in lower case."""
    names = sorted(headers)
    lines = "".join(f"{name}:{headers[name]}\n" for name in names)
    canonical = "\n".join([method, path, query, lines, ";".join(names), payload])
    scope = f"{stamp[:8]}/{region}/{service}/aws4_request"
    text = "\n".join(["AWS4-HMAC-SHA256", stamp, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def _query(parameters):
    return "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(parameters.items()))


def _now():
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


class Minio:
    """`launcher` goes before the command, as `taskset` would."""

    def __init__(self, program, folder, launcher=()):
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.endpoint = f"http://{self.host}"
        self._names = (f"bucket-{n}" for n in itertools.count())
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_SITE_REGION": REGION,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_API_ODIRECT": "off",
            "MINIO_API_REQUESTS_MAX": "2000",
            "MINIO_CI_CD": "on",
        }
        command = [*launcher, program, "server", "--quiet", "--address", self.host, folder / "drive"]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"MinIO did not start: {(folder / 'log').read_text()}")
            time.sleep(0.05)

    def _is_ready(self):
        try:
            return self.request("GET", "/")[0] == 200
        except OSError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()

    def signed(self, method, path, query, body, headers, service="s3"):
        """Those headers, with a signature."""
        stamp = _now()
        payload = hashlib.sha256(body).hexdigest()
        signed = {"host": self.host, "x-amz-content-sha256": payload, "x-amz-date": stamp, **(headers or {})}
        signed["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY}/{stamp[:8]}/{REGION}/{service}/aws4_request, "
            f"SignedHeaders={';'.join(sorted(signed))}, "
            f"Signature={signature(method, path, query, signed, payload, stamp, service=service)}"
        )
        return signed

    def request(self, method, path, body=b"", *, service="s3", headers=None, **parameters):
        """The reply's status and body."""
        path, query = quote(path), _query(parameters)
        signed = self.signed(method, path, query, body, headers, service)
        connection = http.client.HTTPConnection(self.host, timeout=120)
        try:
            connection.request(method, f"{path}?{query}" if query else path, body, signed)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def new_bucket(self):
        bucket = Bucket(self, next(self._names))
        bucket.call("PUT", "")
        return bucket


class Bucket:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"s3://{name}"
        self.env = {
            "AWS_ENDPOINT_URL": server.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def call(self, method, key, body=b"", **parameters):
        status, reply = self.server.request(method, f"/{self.name}/{key}", body, **parameters)
        assert status < 300, reply
        return reply

    def put(self, key, content):
        self.call("PUT", key, content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.call("GET", key)

    def delete(self, key):
        self.call("DELETE", key)

    def upload(self, folder, prefix=None):
        """Every file below `folder`. Returns the URL that stands for it."""
        prefix = prefix or folder.name
        files = [file for file in folder.rglob("*") if file.is_file()]
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda file: self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes()), files
                )
            )
        return f"{self.url}/{prefix}"

    def keys(self, prefix=""):
        found, more = [], {}
        while True:
            page = ElementTree.fromstring(self.call("GET", "", prefix=prefix, **{"list-type": "2", **more}))
            found += [key.text for key in page.iterfind("{*}Contents/{*}Key")]
            if not (token := page.findtext("{*}NextContinuationToken")):
                return found
            more = {"continuation-token": token}

    def publish(self, listable=True):
        """Let anyone read it."""
        actions = ["s3:GetObject", *["s3:ListBucket"] * listable]
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
        self.call("PUT", "", json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode(), policy="")

    def presigned(self, key, seconds=3600):
        path, stamp = quote(f"/{self.name}/{key}"), _now()
        query = _query(
            {
                "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
                "X-Amz-Credential": f"{KEY}/{stamp[:8]}/{REGION}/s3/aws4_request",
                "X-Amz-Date": stamp,
                "X-Amz-Expires": str(seconds),
                "X-Amz-SignedHeaders": "host",
            }
        )
        signed = signature("GET", path, query, {"host": self.server.host}, "UNSIGNED-PAYLOAD", stamp)
        return f"{self.server.endpoint}{path}?{query}&X-Amz-Signature={signed}"
