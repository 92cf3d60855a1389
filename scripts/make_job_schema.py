"""feedline ops --json | make_job_schema.py: print the JSON Schema for jobs, configs/job.schema.json."""

import contextlib
import json
import sys
from typing import Any

Entry = dict[str, Any]
Schema = dict[str, Any]

NULL = {"type": "null"}
AUTO = {"const": "auto"}
TEXT_TYPES = ["string", "number", "boolean"]
SCALARS: dict[str, Schema] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "text": {"type": TEXT_TYPES},
    "path": {"type": TEXT_TYPES, "minLength": 1},
}


def reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def any_of(*forms: Schema) -> Schema:
    flat = [each for form in forms for each in (form["anyOf"] if list(form) == ["anyOf"] else [form])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def limits(parameter: Entry, **keywords: str) -> Schema:
    return {keyword: parameter[key] for keyword, key in keywords.items() if key in parameter}


def choice(names: list[str]) -> Schema:
    """Editors offer the names. The pattern takes them in any case, and YAML makes values of some."""
    values: list[Any] = list(names)
    for name in names:
        with contextlib.suppress(ValueError):
            values[names.index(name)] = json.loads(name)
    caseless = ("".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in name) for name in names)
    return any_of({"enum": values}, {"type": "string", "pattern": f"^({'|'.join(caseless)})$"})


def plain_value(parameter: Entry) -> Schema:
    kind = parameter["type"]
    one = SCALARS[kind.removesuffix(" list")] | limits(parameter, minimum="min", maximum="max")
    if not kind.endswith(" list"):
        return one
    forms = [one] if parameter.get("min_count", 0) <= 1 else []
    forms.append(
        {"type": "array", "items": one} | limits(parameter, minItems="min_count", maxItems="max_count")
    )
    if parameter.get("in_pairs"):
        pair = {"type": "array", "items": one, "minItems": 2, "maxItems": 2}
        most = {"maxItems": parameter["max_count"] // 2} if "max_count" in parameter else {}
        forms.append({"type": "array", "items": pair, "minItems": 1} | most)
    return any_of(*forms)


def value(parameter: Entry, step: str = "op") -> Schema:
    """`step` is what a list of stages holds."""
    match parameter["type"]:
        case "choice":
            return choice(parameter["choices"])
        case "stages":
            return {"type": "array", "items": reference(step)}
        case "jobs":
            return {"type": "array", "items": {"$ref": "#"}}
        case "mapping":
            names = {"type": "array", "items": SCALARS["text"], "uniqueItems": True}
            keys = [SCALARS["text"], names] if parameter.get("takes_keys") else []
            return any_of({"type": "object", "additionalProperties": any_form(parameter)}, *keys)
        case "source":
            return reference("source")
        case "output":
            return any_of({"const": False}, reference("output"))
        case "stage":
            # At the top of a job a switch takes the place of the short form.
            mapping = {"allOf": [{"type": "object"}, reference(f"stage.{parameter['name']}")]}
            return any_of({"type": "boolean"}, *[AUTO] * (parameter["name"] in ("shard", "cache")), mapping)
    return plain_value(parameter)


def long_form(entry: Entry, step: str = "op") -> Schema:
    properties = {}
    for parameter in entry["parameters"]:
        # A key with no value counts as left out.
        forms = [value(parameter, step), *[NULL] * (not parameter["required"])]
        notes = {"description": parameter["help"]}
        if parameter["default"] is not None:
            notes["default"] = parameter["default"]
        properties[parameter["name"]] = notes | {"anyOf": any_of(*forms).get("anyOf", forms)}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": required(entry)} if required(entry) else {})


def required(entry: Entry) -> list[str]:
    return [parameter["name"] for parameter in entry["parameters"] if parameter["required"]]


def any_form(entry: Entry) -> Schema:
    """What may follow `NAME:`, as pipeline/job/nodes.c reads it."""
    forms = [long_form(entry), *[NULL] * (not required(entry))]
    first = entry["parameters"][0] if entry["short_form"] else None
    if first and set(required(entry)) <= {first["name"]}:
        if first["type"] != "mapping":
            forms.append(value(first))
        elif first["required"]:
            forms.append(value(first) | {"not": {"required": [first["name"]]}})
    return any_of(*forms, *[AUTO] * (entry["name"] == "shard"))


def key_of(entry: Entry) -> str:
    return f"{entry['kind']}.{entry['name']}"


def one_named(entries: list[Entry]) -> Schema:
    """`NAME: PARAMETERS`, or `NAME` alone if it needs none."""
    bare = [entry["name"] for entry in entries if not required(entry)]
    mapping = {
        "type": "object",
        "properties": {entry["name"]: reference(key_of(entry)) for entry in entries},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    return any_of(mapping, *[{"enum": bare}] * bool(bare))


def definitions(entries: list[Entry]) -> dict[str, Schema]:
    places = {"source": ["source"], "stage": ["stage", "op"], "op": ["op"], "output": ["output"]}
    return {
        place: one_named([entry for entry in entries if entry["kind"] in kinds])
        for place, kinds in places.items()
    } | {key_of(entry): {"description": entry["summary"]} | any_form(entry) for entry in entries}


def lines(schema: Schema, indent: str = "") -> str:
    """A line for each key of the job and for each definition, so that a change reads well as a diff."""
    inner = indent + "  "
    members = (
        f"{inner}{json.dumps(key)}: "
        + (lines(member, inner) if key in ("properties", "definitions") else json.dumps(member))
        for key, member in schema.items()
    )
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def main() -> None:
    described = json.load(sys.stdin.buffer)
    head = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by `make generated` from the parameter tables. Change those, and not this file.",
        "title": "A feedline job",
    }
    entries = described["ops"] + described["outputs"]
    print(lines(head | long_form(described["job"], "stage") | {"definitions": definitions(entries)}))


if __name__ == "__main__":
    main()
