"""Each source's identity covers all that its rows come from."""

import numpy as np
from support.folders import put_image


def misses(server, source):
    """Of a run that gives what it would without the cache."""
    outcome = server.run({"source": source, "stages": [{"cache": {"port": server.port}}]})
    assert outcome.digests == server.feedline.digests({"source": source})
    return outcome.misses[0]


def test_a_file_lists_cache_follows_the_list_and_each_file(server, tmp_path):
    server.start()
    for name in ("1.png", "2.png", "m1.png", "m2.png"):
        put_image(tmp_path / name)
    listing, source = tmp_path / "list.csv", {"file_list": "list.csv"}
    listing.write_text("1.png,m1.png,0\n2.png,m2.png,1\n")
    assert misses(server, source) == 2
    listing.write_text("1.png;m1.png;0\r\n2.png;m2.png;1\r\n")
    assert misses(server, source) == 0
    listing.write_text("1.png,m1.png,0\n2.png,m2.png,2\n")
    assert misses(server, source) == 0
    put_image(tmp_path / "m2.png", grey=9)
    assert misses(server, source) == 1


def test_an_arrays_cache_follows_each_file(server, tmp_path):
    server.start()
    source = {"npy": {"x": "x.npy", "y": "y.npy"}}
    np.save(tmp_path / "x.npy", np.ones((3, 2)))
    np.save(tmp_path / "y.npy", [1, 2, 3])
    assert [misses(server, source), misses(server, source)] == [3, 0]
    np.save(tmp_path / "y.npy", [1, 2, 4])
    assert misses(server, source) == 1
