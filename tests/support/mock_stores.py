"""Stand-ins for a web server, Google Cloud Storage and the Hugging Face Hub, after their documentation."""

import bisect
import hashlib
import json
import re
from urllib.parse import quote, quote_plus, unquote

from support.proxy import Server, s3_error


def files_of(folder, prefix=""):
    return {
        f"{prefix}{file.relative_to(folder)}": file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file()
    }


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def ranged(request, content, headers):
    """The reply to a GET or HEAD."""
    asked = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
    if not asked:
        return 200, headers, content
    first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
    if first >= len(content):
        return 416, {}, b""
    return (
        206,
        {**headers, "content-range": f"bytes {first}-{last}/{len(content)}"},
        content[first : last + 1],
    )


class Site(Server):
    """`files` by their paths, with no slash in front."""

    def __init__(self, files, tls=None):
        self.files = files
        self.headers_of = lambda content: {"etag": etag(content)}
        super().__init__(tls=tls)

    def answer(self, request):
        content = self.files.get(request.path[1:])
        return (404, {}, b"<html>") if content is None else ranged(request, content, self.headers_of(content))


class Buckets(Server):
    """The XML API that S3 and Google share, for one bucket. `admits(request)` gives a refusal, or None."""

    def __init__(self, files, page=1000, tls=None):
        self.files, self.page, self.name = files, page, "set"
        self.admits = lambda request: None
        self._sorted = []
        super().__init__(tls=tls)

    def answer(self, request):
        bucket, _, key = request.path[1:].partition("/")
        if refusal := self.admits(request):
            return refusal
        if bucket != self.name:
            return s3_error(404, "NoSuchBucket")
        if request.is_listing:
            return 200, {}, self._listing(request.query).encode()
        if request.method == "PUT":
            self.files[key] = request.body
            return 200, {"etag": etag(request.body)}, b""
        if key not in self.files:
            return s3_error(404, "NoSuchKey")
        return ranged(request, self.files[key], {"etag": etag(self.files[key])})

    def _listing(self, query):
        if len(self._sorted) != len(self.files):
            self._sorted = sorted(self.files)
        keys, prefix, found = self._sorted, query["prefix"], []
        after = bytes.fromhex(query.get("continuation-token", "")).decode() or query.get("start-after", "")
        at = max(bisect.bisect_right(keys, after), bisect.bisect_left(keys, prefix))
        while (more := at < len(keys) and keys[at].startswith(prefix)) and len(found) < min(
            self.page, int(query["max-keys"])
        ):
            name, slash, _ = keys[at].removeprefix(prefix).partition("/")
            after = f"{prefix}{name}/\U0010ffff" if slash else keys[at]
            content, key = self.files[keys[at]], quote_plus(prefix + name + slash, safe="/")
            found.append(
                f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
                if slash
                else f"<Contents><Key>{key}</Key><Size>{len(content)}</Size>"
                f"<ETag>{etag(content)}</ETag></Contents>"
            )
            at = bisect.bisect_right(keys, after)
        token = f"<NextContinuationToken>{after.encode().hex()}</NextContinuationToken>" if more else ""
        return (
            f"<ListBucketResult xmlns='http://doc.s3.amazonaws.com/2006-03-01'>{''.join(found)}{token}"
            f"<IsTruncated>{str(more).lower()}</IsTruncated><EncodingType>url</EncodingType></ListBucketResult>"
        )


class Hub(Server):
    """The dataset `me/set`. Files of `LARGE` bytes or more lie on `cdn`, behind signed URLs."""

    LARGE, PAGE = 1000, 7

    def __init__(self, files, token=None):
        self.token, self.commits, self.branches, self.signature = token, {}, {}, "first-signature"
        self.cdn = Server(self._answer_cdn)
        self._blobs = {}
        self.push(files)
        super().__init__()

    def __exit__(self, *reason):
        self.cdn.__exit__(*reason)
        super().__exit__(*reason)

    def push(self, files, branch="main"):
        commit = self.branches[branch] = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[commit] = dict(files)
        self._blobs |= {self._oid(content): content for content in files.values()}

    def _oid(self, content):
        return (hashlib.sha256 if len(content) >= self.LARGE else hashlib.sha1)(content).hexdigest()

    def _answer_cdn(self, request):
        if request.query["Signature"] != self.signature:
            return 403, {}, b"expired"
        return ranged(request, self._blobs[request.path[1:]], {"etag": '"unlike-the-hubs"'})

    def answer(self, request):
        target = request.target.partition("?")[0]
        if target.startswith("/api/resolve-cache/"):
            return ranged(request, self._blobs[target.split("/")[-1]], {"etag": f'"{target.split("/")[-1]}"'})
        named = re.fullmatch(r"(/api)?/datasets/me/set/(?(1)tree|resolve)/([^/]+)/?(.*)", target)
        is_known = request.headers.get("authorization") == f"Bearer {self.token}"
        if not named or (self.token and not is_known):
            return 404 if is_known else 401, {"x-error-code": "RepoNotFound"}, b"{}"
        commit, path = self.branches.get(unquote(named[2]), named[2]), unquote(named[3])
        if commit not in self.commits:
            return 404, {"x-error-code": "RevisionNotFound"}, b"{}"
        reply = self._tree(request, commit, path) if named[1] else self._resolve(commit, path)
        return reply or (404, {"x-error-code": "EntryNotFound", "x-repo-commit": commit}, b"{}")

    def _resolve(self, commit, path):
        if (content := self.commits[commit].get(path)) is None:
            return None
        oid = self._oid(content)
        headers = {"x-repo-commit": commit, "x-linked-etag": f'"{oid}"'}
        if len(content) < self.LARGE:
            return 307, {**headers, "location": f"/api/resolve-cache/{oid}"}, b"moved"
        location = f"{self.cdn.endpoint}/{oid}?Signature={self.signature}"
        return 302, {**headers, "x-linked-size": len(content), "location": location}, b"moved"

    def _tree(self, request, commit, path):
        prefix, entries = f"{path}/" if path else "", {}
        for key, content in self.commits[commit].items():
            name, slash, _ = key.removeprefix(prefix).partition("/")
            entry = {"type": "directory" if slash else "file", "path": prefix + name, "size": len(content)}
            large = {"oid": "of-the-pointer", "lfs": {"oid": self._oid(content), "size": len(content)}}
            if key.startswith(prefix):
                entries[name] = entry | (large if len(content) >= self.LARGE else {"oid": self._oid(content)})
        start = int(request.query.get("cursor", 0))
        link = f'<{self.endpoint}{quote(request.path)}?cursor={start + self.PAGE}>; rel="next"'
        page = json.dumps(list(entries.values())[start : start + self.PAGE]).encode()
        return entries and (200, {"link": link} if start + self.PAGE < len(entries) else {}, page)
