import json
import os
import pty
import re
import select
import signal

import pytest
from support.folders import numbered_folder, put_image
from support.programs import ROOT, TIMEOUT


@pytest.fixture
def job(feedline, tmp_path):
    return feedline.job_file(
        {"source": numbered_folder(tmp_path / "data", 5), "stages": ["decode", {"batch": 2}]}
    )


def test_the_report_is_one_json_object_and_a_pipe_gets_no_progress(feedline, job):
    result = feedline.call("feedline", "run", "--json", job, "--epochs=2")
    assert (result.returncode, result.stderr) == (0, "")
    epochs = json.loads(result.stdout)["epochs"]
    assert all(epoch.pop("seconds") > 0 for epoch in epochs)
    cache = {"memory_hits": 0, "disk_hits": 0, "misses": 0}
    storage = {"requests": 0, "bytes": 0}
    assert epochs == [{"samples": 5, "batches": 3, "errors": 0, "cache": cache, "storage": storage}] * 2


def test_the_digest_covers_type_shape_bytes_and_order(feedline, tmp_path):
    source = numbered_folder(tmp_path / "data", 4)
    as_uint32 = {"type_cast": {"data_type": "uint32", "column": "label"}}
    variants = [[], [as_uint32], [{"batch": 1}], ["invert"], ["shuffle"]]
    digests = {feedline.digests({"source": source, "stages": ["decode", *more]})[0] for more in variants}
    assert len(digests) == len(variants)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "Usage: feedline"),
        (["walk"], "unknown command 'walk'"),
        (["run"], "a job file must follow"),
        (["run", "a", "b"], "unexpected word 'b'"),
        (["run", "a", "--epochs"], "a value must follow '--epochs'"),
        (["run", "a", "--epochs", "0"], "--epochs takes a whole number"),
        (["run", "a", "--workers", "2x"], "--workers takes a whole number"),
        (["run", "a", "--set", "seed"], "--set takes KEY=VALUE"),
        (["run", "a", "--\x1b[2J"], "no option '--\\x1b[2J'"),
        (["explain", "a", "--digest"], "no option '--digest'"),
        (["ops", "blur"], "nothing named 'blur'"),
    ],
)
def test_bad_usage_exits_with_2(feedline, arguments, expected):
    result = feedline.call("feedline", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert expected in result.stderr


@pytest.mark.parametrize("option", ["--trace", "--save-state"])
def test_a_slip_does_not_overwrite_the_job(feedline, job, option):
    text = job.read_text()
    assert "which the job reads" in feedline.failure(job, option, job.name, status=2)
    assert job.read_text() == text


def test_each_command_has_help_with_an_example(feedline):
    commands = re.findall(r"^  (\w+)", feedline.call("feedline", "--help").stdout, re.MULTILINE)
    assert {"run", "explain", "ops"} <= set(commands)
    for command in commands:
        result = feedline.call("feedline", command, "--help")
        assert result.returncode == 0
        assert re.search(rf"^Example: feedline {command} \S", result.stdout, re.MULTILINE)


def test_a_terminal_shows_progress_and_ctrl_c_ends_an_endless_run(feedline, tmp_path):
    job = feedline.job_file({"source": numbered_folder(tmp_path / "data", 5), "stages": ["decode", "repeat"]})
    screen, terminal = pty.openpty()
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with feedline.start("feedline", "run", job, stderr=terminal, preexec_fn=default_sigint) as process:
        try:
            assert select.select([screen], [], [], TIMEOUT)[0]
            assert b"epoch 1/1" in os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT) == -signal.SIGINT
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


def test_ops_lists_every_parameter_with_its_type_and_default(feedline):
    ops = {op["name"]: op for op in json.loads(feedline.call("feedline", "ops", "--json").stdout)["ops"]}
    assert [ops[name]["kind"] for name in ("tfrecord", "cache", "resize")] == ["source", "stage", "op"]
    crop = {parameter["name"]: parameter for parameter in ops["random_resized_crop"]["parameters"]}
    assert (crop["scale"]["type"], crop["scale"]["default"]) == ("float list", [0.08, 1.0])
    assert crop["size"]["required"] and crop["antialias"]["default"] is False
    assert all(
        op["summary"] and all(parameter["help"] for parameter in op["parameters"]) for op in ops.values()
    )
    text = feedline.call("feedline", "ops").stdout
    assert all(f"\n{name} (" in f"\n{text}" for name in ops)


def test_explain_shows_shapes_fusion_and_the_caches_size_without_a_server(feedline, tmp_path):
    for number in range(3):
        put_image(tmp_path / "data" / "train" / "cat" / f"{number}.png", size=(600, 300))
    job = ROOT / "configs" / "imagenet_train_cached.yaml"
    plan = json.loads(feedline.call("feedline", "explain", job, "--json").stdout)
    undo = plan["columns"][0].pop("undo")
    assert undo["scale"][:3] == pytest.approx([58.395, 57.12, 57.375])
    assert undo["shift"][:3] == pytest.approx([123.675, 116.28, 103.53])
    assert plan["columns"] == [
        {"name": "image", "type": "float32", "shape": [-1, 3, 224, 224]},
        {"name": "label", "type": "int32", "shape": [-1]},
    ]
    assert plan["fused"] == [
        ["decode", "resize"],
        ["random_resized_crop", "random_horizontal_flip", "normalize", "hwc2chw"],
    ]
    assert plan["cache"]["estimated_bytes"] == 3 * (256 * 512 * 3 + 4)
    text = feedline.call("feedline", "explain", job).stdout
    for expected in ("3 rows", "Order    shuffle", "decode + resize", "about 1.1 MiB; 100% of it fits"):
        assert expected in text
    assert feedline.call("cache_admin", "--list_sessions").returncode == 1


def test_explain_shows_where_a_second_resample_ends_a_pass(feedline, tmp_path):
    stages = ["decode", {"resize": 3}, {"resize": 2}, "invert"]
    job = feedline.job_file({"source": numbered_folder(tmp_path / "data", 1), "stages": stages})
    plan = json.loads(feedline.call("feedline", "explain", job, "--json").stdout)
    assert plan["fused"] == [["decode", "resize"], ["resize", "invert"]]
