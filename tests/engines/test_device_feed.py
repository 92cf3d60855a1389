"""to_torch(device="cuda"), on a simulated device, and on a real one where there is one."""

import itertools
import queue

import feedline as ds
import numpy as np
import pytest
import torch
from feedline import _cuda, transforms, vision
from feedline._runner import Runner
from support.datasets import firsts, numbers, photo_folder
from support.simulated_cuda import SimulatedCuda, Stream

pytestmark = pytest.mark.usefixtures("own_settings")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.setattr(_cuda, "_side_stream", _cuda._side_stream.__wrapped__)
    with SimulatedCuda(monkeypatch) as device:
        yield device


@pytest.fixture(params=["simulated", pytest.param("real", marks=needs_gpu)])
def cuda(request):
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    return "cuda"


@pytest.fixture
def always_ready(monkeypatch):
    """As if the workers were always ahead, so that the feed reads as far as it may."""
    poll = Runner.poll
    monkeypatch.setattr(Runner, "poll", lambda self, epoch, milliseconds=-1: poll(self, epoch, milliseconds))


def shuffled():
    return numbers(23, shuffle=True).batch(3)


def test_copies_run_ahead_through_three_blocks_that_are_refilled_only_after_their_event(
    simulated, always_ready
):
    kept, started = [], []
    for batch in shuffled().to_torch("cuda"):
        kept.append(batch)
        started.append(len(simulated.sent))
    assert started == [1, 4, 5, 6, 7, 8, 8, 8]
    assert (len(simulated.blocks), simulated.side.done) == (3, 5)
    assert firsts(kept) == firsts(shuffled())


def test_a_batch_is_handed_to_the_stream_that_is_current_at_its_delivery(simulated, always_ready):
    batches = iter(shuffled().to_torch("cuda"))
    for expected in firsts(shuffled()):
        stream = Stream()
        with simulated.using(stream):
            (batch,) = next(batches)
            assert simulated.recorded[-1][0] is batch and simulated.recorded[-1][1] is stream
            assert batch.tolist() == expected


def test_columns_of_every_type_and_of_changing_size_arrive(cuda, always_ready):
    def rows():
        for size in 3, 0, 1, 5, 900, 2, 7001:
            yield (
                np.arange(size, dtype=np.uint8),
                size / 2,
                np.arange(size) % 2 == 0,
                np.int32(size),
                f"n{size}",
            )

    data = ds.GeneratorDataset(rows, ["bytes", "half", "even", "label", "name"])
    data = data.map(transforms.TypeCast("bfloat16"), "half")
    arrived = list(iter(data.to_torch(cuda, as_dict=True)))
    for got, expected in zip(arrived, data.to_torch(as_dict=True), strict=True):
        assert got.pop("name") == expected.pop("name")
        torch.testing.assert_close(
            {name: value.cpu() for name, value in got.items()}, expected, rtol=0, atol=0
        )


@pytest.mark.parametrize("step", [lambda data: data, lambda data: data.filter(lambda x: x[0] % 2)])
def test_the_state_and_the_figures_count_only_what_the_consumer_got(cuda, always_ready, step):
    def trace(device):
        data = step(shuffled())
        loader, seen = data.to_torch(device), []
        for _ in range(2):
            for (batch,) in loader:
                seen.append((batch.tolist(), data.state_dict(), loader.stats()["epochs"][-1]["samples"]))
            seen.append((loader.state_dict(), [epoch["samples"] for epoch in loader.stats()["epochs"]]))
        return seen

    assert trace(cuda) == trace(None)


def test_a_pass_that_is_left_with_copies_in_flight_resumes_at_the_next_batch(cuda, always_ready):
    reference = shuffled()
    epochs = [firsts(reference) for _ in range(2)]
    for done in range(1, 9):
        loader, resumed = shuffled().to_torch(cuda), shuffled().to_torch(cuda)
        assert firsts(itertools.islice(loader, done)) == epochs[0][:done]
        resumed.load_state_dict(loader.state_dict())
        assert [firsts(resumed), firsts(resumed)] == [epochs[0][done:], epochs[1]]
        assert firsts(loader) == epochs[done > 1]


def test_a_bad_row_is_raised_in_its_turn_and_the_pass_goes_on(cuda, always_ready):
    batches = iter(numbers(7).map(lambda x: x + 0 // (int(x) - 4)).to_torch(cuda))
    assert firsts(itertools.islice(batches, 4)) == [0, 1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert firsts(batches) == [5, 6]


def test_a_stream_can_be_peeked_at_and_then_fed(cuda, always_ready, feedline, running_server, monkeypatch):
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", feedline.env["FEEDLINE_RUNTIME_DIR"])
    data = ds.ImageFolderDataset(photo_folder(feedline.folder / "a"), decode=True).batch(2)
    job = feedline.job_file(data.to_yaml())
    with feedline.start("feedline", "serve", job, "--name", "s", "--consumers", 1, "--epochs", 2) as producer:
        try:
            loader = ds.attach("s").to_torch(cuda)
            next(iter(loader))
            assert [firsts(loader), firsts(loader)] == [firsts(data), firsts(data)]
        finally:
            producer.terminate()


def test_a_batch_that_is_not_ready_is_not_waited_for_early(cuda):
    asked = queue.Queue()
    asked.put(0)
    data = ds.GeneratorDataset(lambda: (asked.get(timeout=60) for _ in range(5)), "x")
    seen = []
    for (x,) in data.to_torch(cuda):
        seen.append(x.item())
        asked.put(seen[-1] + 1)
    assert seen == [0, 1, 2, 3, 4]


def test_a_pass_may_begin_in_inference_mode_and_go_on_outside_it(cuda, always_ready):
    batches = iter(shuffled().to_torch(cuda))
    with torch.inference_mode():
        next(batches), next(batches)
    assert [batch.is_inference() for (batch,) in batches] == [False] * 6


ENDINGS = {
    "normalize": lambda: [vision.Normalize(MEAN, STD), vision.HWC2CHW()],
    "channels first": lambda: [vision.HWC2CHW(), vision.Normalize(MEAN, [50], is_hwc=False)],
    "torchvision's": lambda: [vision.ToTensor(), vision.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4], False)],
    "bfloat16": lambda: [vision.Normalize([127.5], [127.5]), transforms.TypeCast(torch.bfloat16)],
    "rescale": lambda: [vision.Rescale(1 / 127.5, -1.1), vision.ToType("float16")],
    **{kind: lambda kind=kind: vision.ToTensor(kind) for kind in ("float16", "bfloat16", "float64")},
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_ops_on_the_device_give_the_bytes_that_they_give_in_the_pipeline(device, ending):
    every_value = np.arange(2 * 16 * 16 * 3).astype(np.uint8).reshape(2, 16, 16, 3)
    pixels = ds.NumpySlicesDataset(every_value, shuffle=False)
    ((expected,),) = pixels.map(ending()).batch(2).to_torch()
    ((got,),) = pixels.batch(2).to_torch(device, on_device=ending())
    assert got.is_contiguous()
    torch.testing.assert_close(got.cpu(), expected, rtol=0, atol=0)


def test_only_bytes_travel_when_the_device_normalizes(simulated, tmp_path):
    photos = ds.ImageFolderDataset(photo_folder(tmp_path / "a"), shuffle=False, decode=True).batch(12)
    photos = photos.project(["label", "image"])
    ((labels, images),) = photos.to_torch("cuda", on_device={"image": vision.Normalize(MEAN, STD)})
    assert [tensor.dtype for tensor in simulated.sent] == [torch.int64, torch.uint8]
    expected = (next(iter(photos))[1] - np.float32(MEAN)) / np.float32(STD)
    np.testing.assert_array_equal(images.numpy(), expected)


def test_mistakes_in_on_device_are_named():
    pixels = ds.NumpySlicesDataset(np.zeros((2, 4, 5, 3), np.uint8), "image").batch(2)
    with pytest.raises(TypeError, match=r"Resize.* to map\(\)"):
        pixels.to_torch(on_device=vision.Resize(8))
    with pytest.raises(ValueError, match="casts only to"):
        pixels.to_torch(on_device=transforms.TypeCast("int8"))
    with pytest.raises(RuntimeError, match="no column 'images'; choose from: image"):
        list(pixels.to_torch(on_device={"images": vision.ToTensor()}))
    with pytest.raises(RuntimeError, match="is_hwc"):
        list(pixels.to_torch(on_device=[vision.ToTensor(), vision.Normalize([0.5] * 3, [0.2] * 3)]))
    with pytest.raises(RuntimeError, match="for pixels from 0 to 1"):
        list(pixels.to_torch(on_device=vision.Normalize([0.5], [0.5])))
    with pytest.raises(RuntimeError, match="scaled to 1 already"):
        list(pixels.to_torch(on_device=[vision.ToTensor(), vision.Normalize(MEAN, STD, False)]))
    with pytest.raises(RuntimeError, match="channels come first"):
        list(pixels.map(vision.HWC2CHW()).to_torch(on_device=vision.ToTensor()))


@pytest.mark.parametrize(
    ("dtype", "white"), [("bool", 1), ("uint16", 65535), ("int32", 255), ("float32", 255)]
)
def test_to_tensor_on_the_device_scales_each_type_as_the_pipeline_does(dtype, white):
    images = np.linspace(0, white, 2 * 6 * 7 * 3).round().astype(dtype).reshape(2, 6, 7, 3)
    pixels = ds.NumpySlicesDataset(images, shuffle=False)
    ((expected,),) = pixels.map(vision.ToTensor()).batch(2).to_torch()
    ((got,),) = pixels.batch(2).to_torch("cpu", on_device=vision.ToTensor())
    assert got.max() == 1
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


def test_another_kind_of_device_gets_a_plain_copy():
    assert [batch.device.type for (batch,) in shuffled().to_torch("meta")] == ["meta"] * 8


def test_pinning_without_a_gpu_warns_and_gives_the_batches(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(RuntimeWarning, match="no CUDA device"):
        assert firsts(shuffled().to_torch(pin_memory=True)) == firsts(shuffled())


@needs_gpu
def test_pinned_batches_stay_the_callers():
    kept = list(shuffled().to_torch(pin_memory=True))
    assert all(batch.is_pinned() for (batch,) in kept)
    assert firsts(kept) == firsts(shuffled())


@needs_gpu
@pytest.mark.parametrize("lagging", ["copies", "kernels"])
def test_batches_are_intact_however_far_the_host_runs_ahead_of_the_gpu(always_ready, lagging):
    rows = np.random.default_rng(0).integers(0, 255, (40, 1 << 20), np.uint8)
    device = torch.device("cuda", torch.cuda.current_device())
    slowed = _cuda._side_stream(device) if lagging == "copies" else torch.cuda.current_stream()
    sums = []
    for (row,) in ds.NumpySlicesDataset(rows, shuffle=False).to_torch(device):
        with torch.cuda.stream(slowed):
            torch.cuda._sleep(20_000_000)
        sums.append(row.sum())
    assert torch.stack(sums).tolist() == rows.sum(1).tolist()
