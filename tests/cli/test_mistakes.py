"""A newcomer's likeliest mistakes. The message must name the fix."""

import pytest
from support.mistakes import write_dataset

JOB = """\
source:
  image_folder: {path: train}
stages:
  - decode
  - resize: [4, 4]
  - hwc2chw
  - batch: 2
"""
FOLDER, RESIZE, BATCH = "image_folder: {path: train}", "resize: [4, 4]", "  - batch: 2"
NORMALIZE = "  - normalize: {mean: [1, 2, 3], std: 2"

# What stands in the job's place, what was written, and what the message says.
MISTAKES = {
    "wrong path": ("train}", "trian}", ["'trian'", "check `path`, which starts at the current directory"]),
    "no images": ("train}", "empty}", ["'empty' holds no images", "FOLDER/CLASS/NAME.jpg"]),
    "damaged file": ("train}", "broken}", ["broken/cat/0.png", "fetch it again or remove it"]),
    "misspelt op": ("resize", "resise", ["line 5", "did you mean 'resize'?"]),
    "class name": ("hwc2chw", "RandomHorizontalFlip", ["did you mean 'random_horizontal_flip'?"]),
    "torchvision's name": ("hwc2chw", "color_jitter", ["`feedline ops`", "random_color_adjust"]),
    "misspelt key": (RESIZE, "resize: {sise: 4}", ["line 5", "did you mean 'size'?"]),
    "no colon": (RESIZE, "resize 4", ["line 5", "as in 'resize: VALUE'"]),
    "no space": (RESIZE, "resize: {size:4}", ["line 5", "as in 'size: VALUE'"]),
    "a tuple": (RESIZE, "resize: (4, 4)", ["line 5", "square brackets"]),
    "a tuple in braces": (RESIZE, "resize: {size: (4, 4)}", ["line 5", "square brackets"]),
    "a tab": (BATCH, "\t- batch: 2", ["line 7", "tab"]),
    "stage at the top": (BATCH, "batch_size: 2", ["line 7", "put '- batch: VALUE' under 'stages'"]),
    "no decode": ("  - decode\n", "", ["line 4: resize", "add decode before it"]),
    "unequal shapes": (RESIZE, "resize: 8", ["class0/0.png", "class0/2.png", "resize to [height, width]"]),
    "resize after batch": (BATCH, f"{BATCH}\n  - resize: 2", ["line 8", "move it before hwc2chw"]),
    "channels first": (BATCH, f"{NORMALIZE}}}", ["line 7", "set `is_hwc: false`"]),
    "wrong column": (FOLDER, "tfrecord: train-0", ["the images are in 'photo', so set `column`"]),
    "no server": (BATCH, "  - cache: {session_id: 5}", ["`cache_admin --start", "`cache_admin -g`"]),
    "cached randomness": (
        BATCH,
        "  - random_crop: 2\n  - cache",
        ["random_crop", "move the cache before it"],
    ),
}


@pytest.fixture(autouse=True)
def dataset(tmp_path):
    write_dataset(tmp_path)


def test_the_job_is_sound_without_them(feedline):
    assert feedline.run(JOB)[0]["samples"] == 4


@pytest.mark.parametrize(("right", "wrong", "expected"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_in_a_job_is_answered_with_its_fix(feedline, right, wrong, expected):
    result = feedline.attempt(JOB.replace(right, wrong))
    assert result.returncode > 0 and result.stderr.count("\n") == 1, result.stderr
    assert all(words in result.stderr for words in expected), result.stderr


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("feedline job1.yaml", "run JOB"),
        ("feedline run train", "`feedline init` writes a job for a folder"),
        ("feedline run job1.yaml --batch-size 4", "no option '--batch-size'; see `feedline run --help`"),
        ("feedline run job1.yaml --set batch_size=4", "stages.batch.batch_size"),
        ("feedline run job1.yaml --set stages.bach.batch_size=4", "did you mean 'batch'?"),
        ("cache_admin --list_sessions", "--start"),
    ],
)
def test_a_mistake_on_the_command_line_is_answered_with_its_fix(feedline, command, expected):
    feedline.job_file(JOB)
    result = feedline.call(*command.split())
    assert result.returncode > 0 and expected in result.stderr, result.stderr
