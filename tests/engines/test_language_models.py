"""Tokens and packing against Megatron's reader, Grain and MindSpore, and with distilgpt2."""

import importlib
import importlib.metadata
import re
import runpy
import sys
import types

import feedline as ds
import numpy as np
import pytest
import torch
from support.manual import blocks
from support.programs import ROOT
from support.tokens import documents, pieces_of, random_lengths, write_jsonl, write_megatron

pytestmark = pytest.mark.usefixtures("own_settings")
EXAMPLE = ROOT / "examples" / "train_distilgpt2.py"
SENTENCE = "the rain had not stopped and nobody came to the door of a small house by a river"
WORDS = SENTENCE.split()


@pytest.fixture
def megatron(monkeypatch):
    """Its file of the format, unchanged. The package's own start needs torch.jit.script, which is gone."""
    folder = importlib.metadata.distribution("megatron-core").locate_file("megatron/core")
    package = types.ModuleType("megatron.core")
    package.__path__ = [str(folder)]
    monkeypatch.setitem(sys.modules, "megatron.core", package)
    logging = importlib.import_module("megatron.core._rank_utils")
    monkeypatch.setitem(sys.modules, "megatron.core.utils", logging)
    return importlib.import_module("megatron.core.datasets.indexed_dataset")


@pytest.mark.parametrize(("dtype", "multimodal"), [(np.uint16, False), (np.int32, True), (np.int64, False)])
def test_what_megatron_writes_is_read_as_megatron_reads_it(megatron, dtype, multimodal):
    builder = megatron.IndexedDatasetBuilder("corpus.bin", dtype, multimodal)
    sequences = iter(documents(random_lengths(200, 40)))
    for count in np.random.default_rng(0).integers(0, 4, 50):
        for _ in range(count):
            builder.add_item(torch.from_numpy(next(sequences)))
        builder.end_document()
    builder.finalize("corpus.idx")
    theirs = megatron.IndexedDataset("corpus", multimodal)
    stored = [theirs[number][0] if multimodal else theirs[number] for number in range(len(theirs))]
    starts = theirs.document_indices
    expected = [
        sum((each.tolist() for each in stored[a:b]), []) for a, b in zip(starts, starts[1:], strict=False)
    ]
    ours = [tokens for (tokens,) in ds.TokenDataset("corpus", shuffle=False)]
    assert [tokens.tolist() for tokens in ours] == expected and ours[0].dtype == dtype
    windows = [tokens for (tokens,) in ds.TokenDataset("corpus", 16, shuffle=False)]
    assert np.concatenate(windows).tolist() == sum(expected, [])[: 16 * len(windows)]


def test_megatron_reads_what_is_saved(megatron):
    lists = documents(random_lengths(30, 20))
    ds.GeneratorDataset([(each,) for each in lists], "tokens", shuffle=False).save(
        "out", 1, "tokens", dtype="uint16"
    )
    theirs = megatron.IndexedDataset("out")
    assert [theirs[number].tolist() for number in range(len(theirs))] == [each.tolist() for each in lists]
    assert theirs.document_indices.tolist() == list(range(31)) and theirs[0].dtype == np.uint16


def test_concat_gives_grains_rows_and_best_fit_fills_them_as_well(tmp_path):
    import grain

    length = 256
    lengths = np.clip(np.random.default_rng(0).lognormal(4, 0.9, 800), 1, length - 1).astype(int)
    lists = documents(lengths)
    ours = ds.TokenDataset(write_megatron(tmp_path / "corpus", lists), shuffle=False)
    theirs = grain.MapDataset.source([{"x": each} for each in lists]).to_iter_dataset(grain.ReadOptions(0, 0))
    joined = grain.experimental.ConcatThenSplitIterDataset(theirs, length_struct={"x": length})
    for row, expected in zip(ours.pack(length), joined, strict=True):
        np.testing.assert_array_equal(row, [expected[name] for name in ("x", "x_segment_ids", "x_positions")])
    fitted = grain.experimental.BestFitPackIterDataset(
        theirs, length_struct={"x": length}, num_packing_bins=128
    )
    assert len(ours.pack(length, "best_fit")) <= sum(1 for _ in fitted)
    assert lengths.sum() / (length * len(ours.pack(length, "best_fit"))) > 0.99


def test_the_manuals_inputs_keep_documents_apart():
    names = {"np": np, "torch": torch}
    for block in blocks("python", pages=[ROOT / "docs" / "tokens.md"]):
        exec(block.text if block.text.startswith("def for_") else "", names)
    row = np.array([[5, 6, 7, 8, 9, 0], [1, 1, 1, 2, 2, 0], [0, 1, 2, 0, 1, 0]], np.int32)
    batch = [torch.from_numpy(np.stack([column, column])) for column in row]
    assert names["for_transformers"](*batch)["labels"].tolist() == [[-100, 6, 7, -100, 9, -100]] * 2
    tokens, cu_seqlens, longest = names["for_flash_attention"](*batch)
    assert (tokens.tolist(), cu_seqlens.tolist(), longest) == ([5, 6, 7, 8, 9] * 2, [0, 3, 5, 8, 10], 3)
    _, labels, loss_mask, _, ends = names["for_mindformers"](*row)
    assert labels[loss_mask == 1].tolist() == [6, 7, 9] and ends.tolist() == [3, 5] + [6] * 126


@pytest.fixture(scope="module")
def example():
    """On one thread, since several only spin on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield types.SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
    torch.set_num_threads(threads)


@pytest.fixture
def corpus(tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, random.integers(1, 22))) for _ in range(60)]
    return write_jsonl(tmp_path / "corpus.jsonl.zst", [{"text": text} for text in texts]), texts


def pieces_in(batch):
    return [
        pieces_of(*(column[row].numpy() for column in batch.values())) for row in range(len(batch["tokens"]))
    ]


def test_packed_and_unpacked_losses_agree(example, corpus):
    model = example.AutoModelForCausalLM.from_pretrained(example.MODEL).eval()
    loader = example.batches(corpus[0], 16, 1).to_torch(as_dict=True)
    batch = max(loader, key=lambda batch: (batch["positions"] == 1).sum())
    (pieces,) = pieces_in(batch)
    pieces = [torch.tensor([piece]) for piece in pieces if len(piece) > 1]
    with torch.inference_mode():
        inputs = example.inputs_of(batch)
        packed, mingled = model(**inputs).loss, model(**inputs, attention_mask=torch.ones(1, 16)).loss
        sums = [model(piece, labels=piece).loss * (piece.numel() - 1) for piece in pieces]
    unpacked = sum(sums) / sum(piece.numel() - 1 for piece in pieces)
    assert len(pieces) > 2 and abs(packed - unpacked) < 1e-4 < abs(mingled - unpacked) / 100


def test_a_run_stopped_on_2_ranks_and_resumed_on_3_sees_each_token_once(example, corpus, monkeypatch):
    data = example.batches(corpus[0], 16, 1)

    def rows(rank, count, state=None, steps=None):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", str(count))
        loader = data.map(np.copy).to_torch(as_dict=True)  # A new dataset, which asks for its rank anew.
        loader.load_state_dict(state) if state else loader.set_epoch(0)
        seen = [pieces_in(batch)[0] for _, batch in zip(range(steps or 999), loader, strict=False)]
        return seen, loader.state_dict()

    whole, _ = rows(0, 1)
    # So many are left that three ranks need no padding.
    steps = next(steps for steps in range(5, 8) if (len(whole) - 2 * steps) % 3 == 0)
    (first, state), (second, _) = (rows(rank, 2, steps=steps) for rank in range(2))
    rest = [rows(rank, 3, state)[0] for rank in range(3)]
    seen = [row for ranks in ([first, second], rest) for turn in zip(*ranks, strict=True) for row in turn]
    tokenizer = example.AutoTokenizer.from_pretrained(example.MODEL)
    lists = [[*tokenizer.encode(text), tokenizer.eos_token_id] for text in corpus[1]]
    assert seen == whole
    assert sorted(sum(seen, [])) == sorted(
        each[at : at + 16] for each in lists for at in range(0, len(each), 16)
    )


def test_the_example_learns(example, tmp_path, monkeypatch, capsys):
    files = write_jsonl(tmp_path / "one.jsonl", [{"text": " ".join(WORDS[::-2])}])
    monkeypatch.setattr(sys, "argv", ["", files, "--steps", "2", "--length", "12"])
    torch.manual_seed(0)
    example.main()
    first, last = map(float, re.findall(r"loss (\S+)", capsys.readouterr().out))
    assert last < first - 0.5
