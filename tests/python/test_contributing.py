"""The examples that CONTRIBUTING.md adds, built into a copy of the library."""

import inspect
import json
import re
import subprocess
import sys

import pytest
from jsonschema import Draft7Validator
from support.datasets import finish, start_python
from support.extensions import GUIDE
from support.manual import blocks
from support.programs import ROOT

pytestmark = [pytest.mark.usefixtures("extended"), pytest.mark.xdist_group("extended")]
SOURCE = {"fixed_records": {"path": "records", "size": 2}}


@pytest.mark.parametrize("block", blocks("python", pages=[GUIDE]), ids=str)
def test_each_example_passes_its_own_test(request, block):
    names = {}
    exec(compile("\n" * block.line + block.text, GUIDE, "exec"), names)
    (test,) = (function for name, function in names.items() if name.startswith("test_"))
    test(*map(request.getfixturevalue, inspect.signature(test).parameters))


def test_each_example_is_one_file_and_one_registry_line():
    sections = re.findall(r"^## Adding an? (.*?)\n(.*?)(?=^## |\Z)", GUIDE.read_text(), re.M | re.S)
    examples = {title: text for title, text in sections if "```c" in text}
    assert examples.keys() == {"op", "source", "container format", "store", "regroup stage", "output"}
    for title, text in examples.items():
        (path,) = re.findall(r"^```c\n/\* (\S+) \*/", text, re.M)
        (name,) = re.findall(r"`(?:ENTRY|STORE)\((\w+)\)`", text)
        assert f" {name} = {{" in text and (ROOT / path).parent.is_dir(), title
        assert text.count("```c") == text.count("```python") == 1, title


def test_a_file_and_a_registry_line_reach_the_schema_and_python(feedline, tmp_path):
    (tmp_path / "records").write_bytes(b"abcdef")
    tables = feedline.call("feedline", "ops", "--json", text=False).stdout
    schema = subprocess.check_output([sys.executable, ROOT / "scripts" / "make_job_schema.py"], input=tables)
    is_valid = Draft7Validator(json.loads(schema)).is_valid
    assert [is_valid({"source": SOURCE, "stages": [{"binarize": n}]}) for n in (255, 256)] == [True, False]

    steps = "[ds.transforms.Reshape([1, 2]), ds.vision.Binarize(threshold=ord('d'))]"
    result = finish(
        start_python(f"print([x.tolist() for x, in ds.load(dict(source={SOURCE})).map({steps})])")
    )
    assert result.stdout == "[[[0, 0]], [[0, 255]], [[255, 255]]]\n", result.stderr
