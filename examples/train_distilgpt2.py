"""Fine-tunes distilgpt2 on the key "text" of JSON lines, in packed rows. It downloads the model, of 350 MB.

python examples/train_distilgpt2.py "corpus/*.jsonl" --steps 20

Under torchrun each rank takes its share of the rows. Run again with the same --checkpoint, on any number of
ranks, it goes on where it stopped.
"""

import argparse
import itertools
import os
from pathlib import Path
from typing import Any

import feedline as ds
import numpy as np
import numpy.typing as npt
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"


def batches(files: str, length: int, batch_size: int) -> ds.Dataset:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def tokenize(text: Any) -> npt.NDArray[np.int64]:
        return np.array([*tokenizer.encode(str(text), verbose=False), tokenizer.eos_token_id], np.int64)

    documents = ds.JsonlDataset(files, "text").map(tokenize, "text", "tokens")
    return documents.pack(length, "best_fit").shard("auto").batch(batch_size)


def inputs_of(batch: dict[str, torch.Tensor]) -> dict[str, Any]:
    """With no mask and no cache, Transformers keeps attention within a document by its positions."""
    tokens, positions = batch["tokens"], batch["positions"].long()
    # Nothing before a document's first token can predict it, and padding has the position 0 too.
    labels = tokens.masked_fill(positions == 0, -100)
    return {"input_ids": tokens, "position_ids": positions, "labels": labels, "use_cache": False}


def train(options: argparse.Namespace) -> None:
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL)
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 5e-5, fused=True)
    loader = batches(options.files, options.length, options.batch_size).to_torch(device, as_dict=True)
    parts = {"model": model, "optimizer": optimizer, "data": loader}
    if options.checkpoint and options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, device).items():
            parts[name].load_state_dict(state)
    is_shared = torch.distributed.is_initialized()
    forward = torch.nn.parallel.DistributedDataParallel(model) if is_shared else model
    is_first = not is_shared or torch.distributed.get_rank() == 0

    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, batch in enumerate(itertools.islice(epochs, options.steps), 1):
        loss = forward(**inputs_of(batch)).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if is_first:
            print(f"step {step}: loss {loss.item():.3f}")
    if options.checkpoint and is_first:
        torch.save({name: part.state_dict() for name, part in parts.items()}, options.checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--length", type=int, default=256)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--checkpoint", type=Path)
    options = parser.parse_args()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        torch.distributed.init_process_group()
    train(options)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
