"""s3://, against a real MinIO."""

from support.every_source import ROWS, SOURCES, outcome
from support.proxy import one_in


def test_every_source_gives_the_rows_on_disk_while_one_request_in_ten_fails(feedline, bucket, proxy, tree):
    url = bucket.upload(tree)
    proxy.fault = one_in(10)
    for kind, source in SOURCES.items():
        expected = outcome(feedline, source(tree))
        assert expected[:2] == (ROWS, 0)
        assert outcome(feedline, source(url)) == expected, kind
    assert len({request.fault for request in proxy.requests}) > 5
