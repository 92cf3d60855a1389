"""feedline ops --json | make_ops_page.py: print the reference page, docs/ops.md."""

import json
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

Entry = dict[str, Any]

TITLES = {"source": "Sources", "stage": "Stages", "op": "Ops", "output": "Outputs"}
INTRODUCTION = """\
<!-- Written by `make generated` from the parameter tables. Change those, and not this page. -->
# Sources, stages and ops

`feedline ops [NAME]` prints the same, and [Jobs](jobs.md) shows how they fit together.

- `- NAME: VALUE` sets the first parameter, and a list also takes a single value.
- An op works on the first column unless it has `column: NAME`. Those that take several columns list a
  parameter for them.
- Array ops see a column as it is, so after `batch` its axis 0 is the batch. None grows one past 4 GiB.
- A *random* op draws from the seed, the epoch and the row, and no `cache` may follow it.
- *Matches* names the reference that the tests hold an op to, and how closely.
"""


def prose(text: str) -> str:
    """Escape what Markdown would take for markup, outside `code`."""
    parts = text.split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", r"\<") for part in parts[::2]]
    return "`".join(parts)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False) + "\n"


def default_of(parameter: Entry) -> str:
    value = parameter["default"]
    if value is None:
        return "required" if parameter["required"] else ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def rows(parameters: list[Entry], prefix: str = "") -> Iterator[str]:
    for parameter in parameters:
        name = prefix + parameter["name"]
        kind = ", ".join(f"`{choice}`" for choice in parameter.get("choices", [])) or parameter["type"]
        cells = [f"`{name}`", kind, default_of(parameter), prose(parameter["help"])]
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"
        yield from rows(parameter.get("parameters", []), f"{name}.NAME.")


def heading(entry: Entry) -> str:
    """An output has the name of a source."""
    return f"{entry['name']} output" if entry["kind"] == "output" else str(entry["name"])


def section(entry: Entry) -> Iterator[str]:
    yield f"### {heading(entry)}\n"
    yield paragraph(("*Random.* " if entry["random"] else "") + prose(entry["summary"]))
    if entry["matches"]:
        yield paragraph(f"*Matches:* {prose(entry['matches']).rstrip('.')}.")
    parameters = entry["parameters"]
    if entry["kind"] == "op" and parameters and parameters[-1]["name"] == "column":
        parameters = parameters[:-1]  # The introduction covers it.
    if parameters:
        yield "| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n" + "".join(rows(parameters))


def page(entries: list[Entry]) -> Iterator[str]:
    kinds = {title: [entry for entry in entries if entry["kind"] == kind] for kind, title in TITLES.items()}
    yield INTRODUCTION
    for title, members in kinds.items():
        ordered = sorted(members, key=heading)
        links = (f"[{entry['name']}](#{heading(entry).replace(' ', '-')})" for entry in ordered)
        yield paragraph(f"**{title}:** " + ", ".join(links))
    for title, members in kinds.items():
        yield f"## {title}\n"
        for entry in members:
            yield from section(entry)


def main() -> None:
    described = json.load(sys.stdin.buffer)
    sys.stdout.buffer.write("\n".join(page(described["ops"] + described["outputs"])).encode())


if __name__ == "__main__":
    main()
