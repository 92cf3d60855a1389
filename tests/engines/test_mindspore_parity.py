"""feedline's API against mindspore.dataset's.

Each line of mindspore_cases/*.txt is evaluated with both, and must give equal values or the same kind of
exception, unless it ends in one of these comments:

    # within N          The values may differ by N.
    # lenient           MindSpore raises, and feedline does not.
    # differs: WORDS    They differ, and docs/mindspore.md says so in these words.
"""

import inspect
import re
from enum import Enum
from pathlib import Path

import feedline
import mindspore.dataset
import pytest
from support.programs import ROOT
from support.side_by_side import difference, names_for, outcome, write_sources

CASES = Path(__file__).with_name("mindspore_cases")
MADE_BY_METHODS = {
    "BatchInfo",
    *(f"{step}Dataset" for step in ("", "Batch", "Filter", "Map", "Repeat", "Shuffle", "Zip")),
}
MANUAL = (ROOT / "docs" / "mindspore.md").read_text()


@pytest.fixture(scope="module")
def both(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("sources")
    write_sources(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "user-cache"))
        yield [names_for(ds, folder, data) for ds in (feedline, mindspore.dataset)]


def fault(line, both):
    ours, theirs = (outcome(line, names) for names in both)
    kind, _, detail = line.partition("  # ")[2].partition(" ")
    found = difference(ours, theirs, float(detail) if kind == "within" else 0)
    if isinstance(theirs, NameError | SyntaxError):
        return repr(theirs)
    if kind == "lenient":
        return None if isinstance(theirs, Exception) and not isinstance(ours, Exception) else "not lenient"
    if kind == "differs:":
        return "no difference" if not found else None if detail in MANUAL else "not in the manual"
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", ["sources", "methods", "ops"])
def test_expressions_give_what_mindspore_gives(both, topic):
    lines = [line for line in (CASES / f"{topic}.txt").read_text().splitlines() if not line.startswith("#")]
    faults = [f"{line}\n{found}" for line in lines if (found := fault(line, both))]
    assert len(lines) > 100 and not faults, "\n\n".join(faults)


def default_of(parameter):
    """Ops name a choice or a type in text, and give a range as a list."""
    value = parameter.default
    if isinstance(value, Enum):
        value = value.name.lower()
    elif isinstance(value, type):
        value = value.__name__
    return list(value) if isinstance(value, tuple) else {"bilinear": "linear"}.get(str(value), value)


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return [(each.name, default_of(each)) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]


def shared_callables():
    pairs = [(feedline, mindspore.dataset)]
    for name in "vision", "transforms", "Dataset", "Schema", "Sampler", "DatasetCache", "DSCallback":
        pairs.append((getattr(feedline, name), getattr(mindspore.dataset, name)))
    for ours, theirs in pairs:
        for name in set(dir(ours)) & set(dir(theirs)) - MADE_BY_METHODS:
            if not name.startswith("_") and callable(getattr(ours, name)):
                yield name, getattr(ours, name), getattr(theirs, name)


def test_names_take_mindspores_arguments_in_its_order_with_its_defaults():
    differing, compared = set(), 0
    for name, ours, theirs in shared_callables():
        if isinstance(theirs, type) and issubclass(theirs, Enum):
            members = [{key: each.value for key, each in kind.__members__.items()} for kind in (ours, theirs)]
            assert members[0] == members[1]
        elif arguments(ours)[: len(arguments(theirs))] != arguments(theirs):
            differing.add(name)
        compared += 1
    same_in_effect = {"GaussianBlur", "Mask", "RandomResize", "RandomResizeWithBBox"}
    # save() tells the format by the name, shuffle(by=) needs no buffer, and Resize(max_size=) no size.
    assert compared > 100 and differing == {*same_in_effect, "Resize", "ResizeWithBBox", "save", "shuffle"}


def test_the_manual_names_every_op_and_setting_that_is_missing():
    words = set(re.findall(r"\w+", MANUAL))
    for module in "vision", "transforms":
        theirs = getattr(mindspore.dataset, module)
        ops = {
            name
            for name, value in vars(theirs).items()
            if isinstance(value, type) and hasattr(value, "parse")
        }
        assert len(ops) > 10 and ops - set(dir(getattr(feedline, module))) <= words
    settings = {name for name in dir(mindspore.dataset.config) if name.startswith("set_")}
    assert settings - set(dir(feedline.config)) <= words
