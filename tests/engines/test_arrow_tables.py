"""ArrowDataset on what `datasets` and DuckDB hold. They run in a process of their own, and offline."""

from support.datasets import finish, start_python

PROGRAM = """
    import pickle
    import datasets, duckdb, pytest
    from datasets import Array2D, ClassLabel, Dataset, DatasetDict, Features, Image, Value

    label, grid = ClassLabel(names=["cat", "émeu"]), Array2D((2, 2), "int16")
    features = Features(image=Image(), label=label, grid=grid, note=Value("string"))
    rows = [
        {"image": np.full((3, 4 + n, 3), n, "u1"), "label": n % 2, "grid": [[n, 1], [2, 3]], "note": f"{n}"}
        for n in range(20)
    ]
    rows[7]["note"] = None
    Dataset.from_list(rows, features=features).save_to_disk("saved", num_shards=3)
    whole = datasets.load_from_disk("saved")

    def ours(data):
        return [[each.tolist() for each in row] for row in iter(data)]

    def theirs(dataset):
        return [[np.asarray(row.pop("image")).tolist(), *row.values()] for row in dataset]

    def decoded(dataset):
        return ds.ArrowDataset(dataset, shuffle=False).map(ds.vision.Decode())

    assert decoded(whole).get_col_names() == ["image", "label", "grid", "note", "note_valid"]
    assert decoded(whole).get_class_indexing() == {"cat": 0, "émeu": 1}
    noted = whole.filter(lambda note: note is not None, input_columns="note")
    selections = whole.select(range(9, 15)), whole.select([3, 3, 1])
    for dataset in (noted, noted.shuffle(1), noted.shuffle(2), *selections):
        assert ours(decoded(dataset).cache()) == theirs(dataset)
    assert ours(pickle.loads(pickle.dumps(decoded(noted)))) == theirs(noted)

    renamed = whole.rename_column("label", "kind").cast_column("kind", ClassLabel(names=["a", "b"]))
    chosen = ds.ArrowDataset(renamed.with_format("numpy", columns=["kind"]))
    assert chosen.get_col_names() == ["kind"] and chosen.get_class_indexing() == {"a": 0, "b": 1}
    for wrong, message in (
        (whole.with_transform(lambda rows: rows), "has a transform"),
        (DatasetDict(train=whole), "one of the splits"),
        (whole.to_iterable_dataset(), "ParquetDataset"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            ds.ArrowDataset(wrong)

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config=offline)
    query = database.sql("select i, [i, 7] as pair, {'s': 'n' || i} as t from range(3) r(i)")
    assert ours(ds.ArrowDataset(query, shuffle=False)) == [[n, [n, 7], f"n{n}"] for n in range(3)]
"""


def test_datasets_and_queries_give_their_own_rows(server, tmp_path, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    result = finish(start_python(PROGRAM))
    assert result.returncode == 0, result.stderr
