from support.nested import ROWS, delivered, nested_source
from support.streams import TRAINER, ending


def test_a_trainer_knows_which_columns_belong_together(sweep, tmp_path):
    producer = sweep.serve({"source": nested_source(tmp_path), "stages": [{"batch": 2}]}, 1, "--epochs", 1)
    sweep.await_stream()
    rows = delivered(sweep.feedline, {**TRAINER, "stages": [{"project": ["blobs"]}]}, is_batch=True)
    assert rows == [{"blobs": row["blobs"]} for row in ROWS]
    ending(producer)
