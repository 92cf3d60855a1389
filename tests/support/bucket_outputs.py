"""Outputs in a bucket, held against the same job's on disk."""

import dataclasses
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from support.launchers import on
from support.outputs import tree
from support.programs import TIMEOUT
from support.proxy import Proxy, s3_error


def objects(bucket, prefix="out/", hidden=True):
    """As support.outputs.tree()."""
    names = (key.removeprefix(prefix) for key in bucket.keys(prefix))
    return {name: bucket.get(prefix + name) for name in names if hidden or "/." not in f"/{name}"}


def open_uploads(bucket, keys):
    """MinIO lists them only by their exact key."""
    pages = (ElementTree.fromstring(bucket.call("GET", "", uploads="", prefix=key)) for key in keys)
    return [each.text for page in pages for each in page.iterfind("{*}Upload/{*}Key")]


def below(root, job):
    ((kind, parameters),) = job["output"].items()
    return {**job, "output": {kind: {**parameters, "path": f"{root}/{parameters['path']}"}}}


def on_disk(feedline, job):
    """What the job writes to `out`."""
    feedline.run(job)
    files = tree(feedline.folder / "out")
    shutil.rmtree(feedline.folder / "out")
    return files


def at_once(feedline, job, *arguments, ranks, count=None):
    """The result of each of those ranks, which may be named twice."""
    path = feedline.job_file(job)
    with ThreadPoolExecutor(len(ranks)) as pool:
        return list(
            pool.map(
                lambda rank: feedline.attempt(path, *arguments, env=on(count or len(ranks), rank)), ranks
            )
        )


def assert_succeeded(results):
    assert [result.stderr for result in results if result.returncode != 0] == []


class Held:
    """A run whose first request that `when` accepts is held back, with all its later ones. Others pass."""

    def __init__(self, feedline, bucket, job, when, *arguments, env=None):
        self._reached, self._free, self._outcome = threading.Event(), threading.Event(), None
        self._proxy, self._when = Proxy(bucket.server.port), when
        self._proxy.fault = self._hold
        env = {**(env or {}), "AWS_ENDPOINT_URL": self._proxy.endpoint}
        self.process = feedline.start("feedline", "run", feedline.job_file(job), *arguments, env=env)

    def _hold(self, request):
        if self._reached.is_set() or self._when(request):
            self._reached.set()
            self._free.wait(TIMEOUT)
        return self._outcome

    def __enter__(self):
        while not self._reached.wait(0.01) and self.process.poll() is None:
            pass
        self.is_held = self._reached.is_set()
        return self

    def go_on(self):
        """Its exit status and messages."""
        self._free.set()
        messages = self.process.communicate(timeout=TIMEOUT)[1]
        return self.process.returncode, messages

    def __exit__(self, *_):
        """It is killed, and what was held back never arrives."""
        self._outcome = "reset"
        self.process.kill()
        self.go_on()
        self._proxy.__exit__()


class Google(Proxy):
    """Google's XML API with a bearer's token, as its documentation has it, in front of MinIO."""

    TOKEN = "made-up-token"

    def __init__(self, server):
        self._server, self._etags = server, {}
        super().__init__(server.port)

    def answer(self, request):
        given = request.headers
        if given.get("authorization") != f"Bearer {self.TOKEN}" or any(
            name.startswith("x-amz-") for name in given
        ):
            return s3_error(400, "InvalidArgument")
        headers = {name: given[name] for name in ("content-length", "range") if name in given}
        if (generation := given.get("x-goog-if-generation-match")) is not None:
            headers.update(
                {"if-none-match": "*"} if generation == "0" else {"if-match": self._etags[generation]}
            )
        if source := given.get("x-goog-copy-source"):
            headers["x-amz-copy-source"] = source
        path, _, query = request.target.partition("?")
        headers = self._server.signed(request.method, path, query, request.body, headers)
        status, headers, body = super().answer(dataclasses.replace(request, headers=headers))
        if etag := headers.get("etag"):
            headers["x-goog-generation"] = str(int(etag[1:13], 16))
            self._etags[headers["x-goog-generation"]] = etag
        return status, headers, body


def puts(ending):
    return lambda request: request.method == "PUT" and request.path.endswith(ending)


def change_number(number):
    """Accepts that one of the requests that change something, counting from 0."""
    seen = iter(range(10**9))
    return lambda request: request.method not in ("GET", "HEAD") and next(seen) == number
