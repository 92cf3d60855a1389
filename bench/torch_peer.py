"""PyTorch's DataLoader with torchvision, and a plain tensor."""

from typing import Any

from common import AREA, RANDOM_CROP, RATIO, SHORT, SIZE, Pipeline, folder_labels, index_batches
from torch_parts import batch_normalizer, data_loader, torch_decoder, torch_version


def torch_loader(workload: str, files: list[str], workers: int, pil: bool) -> Pipeline:
    """Workers hand over uint8 batches; the main process normalizes them."""
    from torchvision.transforms import v2

    decode = torch_decoder(pil, png=workload in ("png", "tiny"), draft=workload == "large")
    shrink, center = v2.Resize(SHORT, antialias=True), v2.CenterCrop(SIZE)
    steps = [shrink, center]
    if workload in RANDOM_CROP:
        steps = [v2.RandomResizedCrop(SIZE, AREA, RATIO, antialias=True), v2.RandomHorizontalFlip()]
    elif workload == "tiny":
        steps = [v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip()]
    steps += [v2.PILToTensor()] if pil else []
    sources: list[Any] = files
    if workload == "cached":
        sources = [shrink(decode(file)) for file in files]
    elif workload == "tiny":
        sources = [decode(file).copy() if pil else decode(file) for file in files]
    elif workload == "hits":
        sources, steps = [center(shrink(decode(f))).permute(1, 2, 0).contiguous() for f in files], []
    else:
        steps.insert(0, decode)
    loader = data_loader(
        sources, steps, folder_labels(files), workers, workload not in ("eval", "png", "large")
    )
    if workload == "hits":
        return torch_version(pil), loader
    normalize = batch_normalizer()
    return torch_version(pil), ((normalize(x), y) for x, y in loader)


def torch_index(workload: str, files: list[str], workers: int) -> Pipeline:
    """No DataLoader: gather rows of one preloaded tensor in the training process."""
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(workers)
    final = v2.Compose([v2.Resize(SHORT, antialias=True), v2.CenterCrop(SIZE)])
    rows = torch.empty(len(files), SIZE, SIZE, 3, dtype=torch.uint8)
    for row, file in zip(rows, files, strict=True):
        row.copy_(final(io.decode_image(file, mode=io.ImageReadMode.RGB)).permute(1, 2, 0))
    labels = torch.tensor(folder_labels(files))
    picks = map(torch.tensor, index_batches(len(files), True))
    return f"torch {torch.__version__}", ((rows.index_select(0, i), labels[i]) for i in picks)
