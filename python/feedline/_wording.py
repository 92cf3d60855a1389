"""The library words its messages for a job file. These are the same for someone who wrote Python."""

import re

_PLACE = re.compile(r" \(the job, line 1\)|the job, line 1: ")
_ADVICE = {
    r"add decode\b": "add vision.Decode()",
    r"\ba resize to \[height, width\]": "vision.Resize((height, width))",
    r"`column`": "`input_columns`",
    r"`shard: auto`": '`.shard("auto")`',
    r"`shard: \{num_shards: 1, shard_id: 0\}`": "`.shard(1, 0)`",
    r"`on_error: replace`": "`config.set_error_samples_mode(ErrorSamplesMode.REPLACE)`",
    r"`on_error: skip`": "`ErrorSamplesMode.SKIP`",
    r"`remainder: exact`": '`remainder="exact"`',
    r"`(\w+): true`": r"`\1=True`",
    r"`(\w+): false`": r"`\1=False`",
    r"declares no version, .*": r"\g<0>, or use transforms.not_random(function, version=...)",
}


def without_lines(message: str) -> str:
    return _PLACE.sub("", message)


def for_python(message: str) -> str:
    for pattern, replacement in _ADVICE.items():
        message = re.sub(pattern, replacement, message)
    return without_lines(message)
