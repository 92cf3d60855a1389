"""Which lines of a list are comments, a header and rows, and where its paths end."""

import json
import unicodedata

import pytest

FILES = ["a.jpg", "b.jpg", "hot dog/a  1.jpg", "#1.jpg", "2.npy", "3.npy", "my data/x y.npy"]
FILES += ["0002.png", "0003.png", "def.png", "ghi.png", unicodedata.normalize("NFD", "café.jpg")]
BY_ID = {"image": {"from": 1, "pattern": "{}.png"}}


@pytest.fixture
def job(tmp_path):
    """Each file holds its own name."""
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(unicodedata.normalize("NFC", name))

    def write(text, **options):
        (tmp_path / "list.txt").write_text(text)
        return {"source": {"file_list": {"path": "list.txt", **options}}}

    return write


AB = {"image": ["a.jpg", "b.jpg"], "label": [0, 1]}
NAMED = {"file": ["a.jpg", "b.jpg"], "age": [0, 1]}
CELEBA = {"image": ["a.jpg", "b.jpg"], "Bald": [-1, 1], "Bangs": [1, -1]}
SPACED = {"image": ["hot dog/a  1.jpg", "b.jpg"], "label": [0, 1]}

READ = {
    "comments": ('# the "val" set, by hand\na.jpg,0\n#\n## b.jpg,7\nb.jpg,1\n#end', {}, AB),
    "comments among spaces": ("# validation set\n#made by me\na.jpg 0\nb.jpg 1\n", {}, AB),
    "comments around a header": ("\ufeff# v2, final\nfile,age\n# none yet\na.jpg,0\nb.jpg,1\n", {}, NAMED),
    "a row commented out": ("a.jpg,0\n#a.jpg,5\nb.jpg,1\n", {}, AB),
    "savetxt's header": ("# file,age\na.jpg,0\nb.jpg,1\n", {}, NAMED),
    "the same, close": ("#file\tage\na.jpg\t0\nb.jpg\t1\n", {}, NAMED),
    "the same, asked for": ("# file age\na.jpg 0\nb.jpg 1\n", {"header": True}, NAMED),
    "a field called #": ("#,file,age\n1,a.jpg,0\n2,b.jpg,1\n", {}, {"#": [1, 2], **NAMED}),
    "a file with a #": ("#1.jpg,0\nb.jpg,1\n", {}, {**AB, "image": ["#1.jpg", "b.jpg"]}),
    "all are comments": ("a.jpg,0\n#gone.jpg,5\nb.jpg,1\n", {"comments": True}, AB),
    "none is": ("#00f,a.jpg\n# f00,b.jpg\n", {"comments": False}, {**AB, "label": [1, 0]}),
    "CelebA": ("2\nBald Bangs \na.jpg -1  1\nb.jpg  1 -1\n", {}, CELEBA),
    "pandas' index": (",Bald,Bangs\na.jpg,-1,1\nb.jpg,1,-1\n", {}, CELEBA),
    "its columns": ("Bald,Bangs\na.jpg,-1,1\nb.jpg,1,-1\n", {"columns": dict.fromkeys(CELEBA)}, CELEBA),
    "a count": ("2\na.jpg 0\nb.jpg 1\n", {}, AB),
    "numbered fields": ("file,0\na.jpg,0\nb.jpg,1\n", {}, {"file": AB["image"], "0": [0, 1]}),
    "spaces in a path": ("hot dog/a  1.jpg 0\nb.jpg 1\n", {}, SPACED),
    "the label first": ("0  hot dog/a  1.jpg\n1 b.jpg\n", {}, SPACED),
    "under a header": ("image label\nhot dog/a  1.jpg 0\nb.jpg 1\n", {}, SPACED),
    "two paths": (
        "my data/x y.npy hot dog/a  1.jpg\n",
        {},
        {"image": ["my data/x y.npy"], "mask": ["hot dog/a  1.jpg"]},
    ),
    "commas among spaces": (
        "a.jpg 1,10\nb.jpg 2,3\n",
        {"columns": {"image": None, "label": {"separator": ","}}},
        {**AB, "label": [[1, 10], [2, 3]]},
    ),
    "an indented comment": ("a.jpg,0\n  # blurry\nb.jpg,1\n", {}, AB),
    "names with spaces": (
        "a.jpg Boeing 717\nb.jpg DC-3\n",
        {"columns": {"image": None, "label": "class"}},
        AB,
    ),
    "labels among spaces": (
        "a.jpg\nb.jpg 1 10\na.jpg 3\n",
        {"columns": {"image": None, "label": {"separator": " "}}, "delimiter": "space"},
        {"image": ["a.jpg", "b.jpg", "a.jpg"], "label": [[], [1, 10], [3]]},
    ),
    "further fields": ("a.jpg n1 5 5\nb.jpg n2 4 4\n", {"columns": {"image": None, "label": "class"}}, AB),
    "an id with spaces": (
        "my data/x y 0\n2 1\n",
        {"columns": {"image": {"pattern": "{}.npy"}, "label": None}},
        {**AB, "image": ["my data/x y.npy", "2.npy"]},
    ),
    "stray quotes": (
        'a.jpg\t"So" it is\nb.jpg\ta 5" nail\n',
        {"quotes": False},
        {**AB, "label": [b'"So" it is', b'a 5" nail']},
    ),
    "a row of units": ("file,age\n,years\na.jpg,0\nb.jpg,1\n", {"skip_lines": 2}, NAMED),
    "another normal form": ("café.jpg,0\nb.jpg,1\n", {}, {**AB, "image": ["café.jpg", "b.jpg"]}),
    "ids under a header": ("image_id\ndef\nghi\n", {"columns": BY_ID}, {"image": ["def.png", "ghi.png"]}),
}


@pytest.mark.parametrize("form", READ)
def test_a_list_gives_what_its_author_meant(feedline, job, form):
    text, options, expected = READ[form]
    items = feedline.items(job(text, **options))
    assert {
        name: [row.tobytes().decode() if row.dtype == "uint8" else row.tolist() for row in rows]
        for name, rows in items.items()
    } == expected


@pytest.mark.parametrize(
    ("text", "options", "missing"),
    [
        ("0001\n0002\n0003\n", {"columns": BY_ID}, "0001.png"),
        ("1.npy,cat\n2.npy,dog\n3.npy,cat\n", {}, "1.npy"),
        ("abc,7\ndef,8\nghi,9\n", {"columns": BY_ID}, "abc.png"),
        ("abc\ndef\nghi\n", {"columns": BY_ID, "header": False}, "abc.png"),
        ("Part one\nno data/x.npy 1\nmy data/x y.npy 2\n3.npy 3\n", {"skip_lines": 1}, "no data/x.npy"),
    ],
)
def test_a_first_row_whose_file_is_missing_is_a_bad_row_and_no_header(feedline, job, text, options, missing):
    done = feedline.attempt({**job(text, **options), "on_error": "skip"})
    (epoch,) = json.loads(done.stdout)["epochs"]
    assert (epoch["samples"], epoch["errors"]) == (2, 1)
    assert f"{missing}'; 1 of the 3" in done.stderr


def test_a_first_row_may_end_in_a_gap(feedline, job):
    assert str(feedline.items(job("a.jpg,\nb.jpg,0.5\n"))["label"][0]) == "nan"


def test_a_list_without_files_keeps_its_first_row(feedline, job):
    assert feedline.items(job("a,1\nb,2\n", columns={"x": {"from": 2}}))["x"] == [1, 2]
    assert feedline.items(job("a,n\nb,2\n", columns={"x": {"from": 2}}))["x"] == [2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "abc\ndef\n",
            {"columns": BY_ID},
            "line 1: 'abc' may start a header, or a row whose file is missing",
        ),
        ("no data/x 0\ndef 1\n", {"columns": BY_ID}, "line 1: 'no' may start a header, or a row"),
        ("a.jpg 1 10\nb.jpg 3\n", {"columns": dict.fromkeys(AB)}, "line 2: it has 2 cells, but line 1 has 3"),
        ("file x y\na.jpg 1.5 2.5\nb.jpg     3.5\n", {}, "line 3: it has 2 cells, but the header"),
        ("red,cat\nblue,dog\n", {"columns": {"x": {"from": 2}}}, "set `header: true` or `header: false`"),
        ("a.jpg,0\n#gone.jpg,5\n", {}, "line 2: '#gone.jpg' may start a comment or a row; set `comments"),
        ("#00f,a.jpg\n", {}, "line 1: '#00f' may start a comment or a row"),
        ("file,weight\n,kg\na.jpg,1\n", {}, "lines 1 and 2: the header seems to have two rows"),
        ("file,kind\n,species\na.jpg,cat\n", {"header": True}, "the header seems to have two rows"),
        ("image,label\nname,class\na.jpg,cat\n", {}, "`skip_lines: 2`"),
        ("file,label,size,\n,,w,h\na.jpg,0,1,2\n", {}, "the header seems to have two rows"),
        (",size,size\n,w,h\nfile,,\na.jpg,1,2\n", {}, "the header seems to have two rows"),
        (
            "file,labels\na.jpg,1,10\nb.jpg,2,3\n",
            {},
            "line 2: it has 3 cells, but the header on line 1 has 2",
        ),
    ],
)
def test_an_ambiguous_line_is_refused_with_the_key_that_settles_it(feedline, job, text, options, message):
    assert message in feedline.failure(job(text, **options))
