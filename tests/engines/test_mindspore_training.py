"""MindSpore's training machinery, fed Fashion-MNIST through the cache server."""

import re
import subprocess
import sys

import feedline as ds
import mindspore
import numpy as np
import pytest
from feedline import transforms, vision
from mindspore import amp, nn, ops, train
from mindspore.experimental import optim
from support.programs import ROOT, TIMEOUT

ROWS, BATCH = 2048, 64


@pytest.fixture
def fashion(feedline, running_server, fashion_mnist, monkeypatch):
    """Makes flat images with int32 labels, from the start of a split."""
    for name in ("XDG_CACHE_HOME", "MS_CACHE_PORT", "FEEDLINE_RUNTIME_DIR"):
        monkeypatch.setenv(name, feedline.env[name])
    monkeypatch.chdir(feedline.folder)
    mindspore.set_seed(0)

    def rows(split="train", count=ROWS):
        data = ds.TFRecordDataset(f"{fashion_mnist}/tfrecord/{split}-*", num_samples=count, shuffle=False)
        data = data.map(vision.Decode(mode="gray"), "image").cache().shuffle(count)
        data = data.map([vision.ToTensor(), transforms.Reshape([784])], "image")
        return data.map([transforms.TypeCast(mindspore.int32), transforms.Squeeze()], "label")

    return rows


@pytest.fixture
def graph_mode():
    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    yield
    mindspore.set_context(mode=mindspore.PYNATIVE_MODE)


def network():
    return nn.SequentialCell(nn.Dense(784, 32), nn.ReLU(), nn.Dense(32, 10))


def model():
    net = network()
    return train.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params(), 0.01), {"accuracy"})


def tensors(data):
    return data.create_tuple_iterator(num_epochs=1)


def assert_falls(losses):
    assert np.isfinite(losses).all() and np.mean(losses[-5:]) < 0.6 * np.mean(losses[:2]), losses


class Labels(train.Callback):
    """Those of each epoch, as the Model got them."""

    def __init__(self):
        self.epochs = []

    def on_train_epoch_begin(self, context):
        self.epochs.append([])

    def on_train_step_end(self, context):
        self.epochs[-1] += context.original_args().train_dataset_element[1].asnumpy().tolist()


def test_the_example_learns_through_the_cache(feedline, running_server, fashion_mnist):
    command = [sys.executable, ROOT / "examples" / "train_mindspore.py", fashion_mnist]
    options = {"cwd": feedline.folder, "env": feedline.env, "timeout": TIMEOUT}
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(\d+) cache hits", result.stdout) == ["0", "60000"]
    assert float(re.search(r"test accuracy: (\S+)", result.stdout)[1]) >= 0.85


@pytest.mark.parametrize(
    ("hand_over", "sink"),
    [(lambda data: data, False), (ds.Dataset.to_mindspore, True)],
    ids=["itself", "converted"],
)
def test_a_model_trains_on_each_epoch_in_turn_and_evaluates(fashion, graph_mode, hand_over, sink):
    data, trainer, seen = fashion().batch(BATCH), model(), Labels()
    given = hand_over(data)
    trainer.train(2, given, seen, dataset_sink_mode=sink)
    trainer.train(1, given, seen, dataset_sink_mode=sink)
    twin = fashion().batch(BATCH)
    assert seen.epochs == [np.concatenate([labels for _, labels in twin]).tolist() for _ in range(3)]
    assert seen.epochs[0] != seen.epochs[1] != seen.epochs[2]
    assert data.stats()["epochs"][1]["cache"]["memory_hits"] == ROWS

    test = fashion("test", 500).batch(BATCH)
    accuracy = trainer.eval(hand_over(test), dataset_sink_mode=sink)["accuracy"]
    right = [
        trainer.predict(images).argmax(1).asnumpy() == labels.asnumpy() for images, labels in tensors(test)
    ]
    assert accuracy == np.concatenate(right).mean() > 0.7


def test_a_waited_callback_sees_each_training_step_before_the_next_batch_is_mapped(fashion, graph_mode):
    finished = []

    class Waiting(mindspore.dataset.WaitedDSCallback):
        def sync_step_begin(self, train_run_context, ds_run_context):
            finished.append(train_run_context.original_args().cur_step_num)

    waiting, seen = Waiting(BATCH), Labels()
    data = fashion(count=4 * BATCH).map(lambda label: np.int32(len(finished)), "label", callbacks=waiting)
    data = data.batch(BATCH)
    assert data.output_shapes() == [[BATCH, 784], [BATCH]]
    model().train(2, data, [waiting, seen])
    assert finished == list(range(1, 8))
    assert sum(seen.epochs, []) == np.arange(8).repeat(BATCH).tolist()


def test_fit_validates_after_each_epoch_without_graph_mode(fashion):
    history = train.History()
    model().fit(2, fashion().batch(512), fashion("test", 500).batch(500), callbacks=history)
    first, second = history.history["accuracy"]
    assert 0.2 < first < second


def test_the_converted_dataset_is_mindspores_own_and_looking_at_it_uses_no_epoch(fashion):
    data = fashion(count=300).batch(BATCH).to_mindspore()
    assert isinstance(data, mindspore.dataset.Dataset)
    assert (data.get_dataset_size(), data.get_batch_size(), data.get_col_names()) == (
        5,
        BATCH,
        ["image", "label"],
    )
    assert (data.output_shapes(), data.output_types()) == ([[BATCH, 784], [BATCH]], [np.float32, np.int32])
    doubled = data.map(lambda label: 2 * label, "label")
    twin = fashion(count=300).batch(BATCH)
    for _ in range(3):
        assert [row[1].asnumpy().tolist() for row in doubled] == [(2 * row[1]).tolist() for row in twin]


def test_a_loop_with_dynamic_loss_scaling_and_micro_batches(fashion):
    net = network()
    with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
    interleaved = nn.MicroBatchInterleaved(with_loss, 2)
    optimizer = optim.SGD(net.trainable_params(), lr=0.2)
    scaler = amp.DynamicLossScaler(2.0**127, 2**20, 1000)  # At first the scaled loss overflows float32.

    def scaled_loss(images, labels):
        return scaler.scale(interleaved(images, labels) / 2)  # It sums the two halves' losses.

    gradients_of = mindspore.value_and_grad(scaled_loss, None, optimizer.parameters)

    @mindspore.jit
    def step(images, labels):
        unsplit = with_loss(images, labels)
        loss, gradients = gradients_of(images, labels)
        is_finite = amp.all_finite((loss,) + gradients)
        loss = scaler.unscale(loss)
        if is_finite:
            optimizer(scaler.unscale(gradients))
        scaler.adjust(is_finite)
        return loss, unsplit

    losses, unsplit = np.array(
        [list(map(float, step(*batch))) for batch in tensors(fashion().batch(BATCH))]
    ).T
    assert not np.isfinite(losses[0]) and float(scaler.scale_value.value()) == 2.0**107
    np.testing.assert_allclose(losses[1:], unsplit[1:], rtol=1e-4)
    assert_falls(losses[1:])


@pytest.mark.parametrize(("name", "rate"), [("SGD", 0.2), ("RMSprop", 0.002), ("Rprop", 0.002)])
def test_the_experimental_optimizers_lower_the_loss(fashion, name, rate):
    net = network()
    optimizer = getattr(optim, name)(net.trainable_params(), lr=rate)
    gradients_of = mindspore.value_and_grad(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), None, optimizer.parameters
    )

    @mindspore.jit
    def step(images, labels):
        loss, gradients = gradients_of(images, labels)
        optimizer(gradients)
        return loss

    assert_falls([float(step(*batch)) for batch in tensors(fashion().repeat(3).batch(256))])


class LineReader(nn.Cell):
    """Classifies any number of an image's lines."""

    def __init__(self):
        super().__init__()
        self.embed, self.classify = nn.Dense(28, 64), nn.Dense(64, 10)

    def construct(self, lines):
        return self.classify(ops.relu(self.embed(lines)).sum(1) / 8)


def test_buckets_train_a_network_that_is_compiled_once_for_dynamic_shapes(fashion, graph_mode):
    def inked_lines(image):
        lines = image.reshape(28, 28)
        return lines[lines.any(1)]

    data = fashion().map(inked_lines, "image")
    data = data.bucket_batch_by_length(["image"], [16, 24], [48, 40, 32], pad_info={"image": (None, 0)})
    net = LineReader()
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.Adam(net.trainable_params(), 0.01)
    )
    step.set_inputs(
        mindspore.Tensor(shape=[None, None, 28], dtype=mindspore.float32),
        mindspore.Tensor(shape=[None], dtype=mindspore.int32),
    )
    losses, shapes = [], set()
    for lines, labels in tensors(data):
        losses.append(float(step(lines, labels)))
        shapes.add(lines.shape)
    assert {shape[0] for shape in shapes} >= {48, 40, 32} and len({shape[1] for shape in shapes}) >= 3
    assert len(step.compile_cache) == 1
    assert_falls(losses)


def test_a_tensor_shares_its_batchs_memory_and_outlives_the_dataset(fashion, monkeypatch):
    arrays, to_numpy = [], ds._arrays.to_numpy
    monkeypatch.setattr(ds._arrays, "to_numpy", lambda column: arrays.append(to_numpy(column)) or arrays[-1])
    kept = [images for images, _ in tensors(fashion().batch(BATCH))]
    assert kept[0].data_ptr() == arrays[0].ctypes.data
    monkeypatch.setattr(ds._arrays, "to_numpy", to_numpy)
    arrays.clear()
    for tensor, (images, _) in zip(kept, fashion().batch(BATCH), strict=True):
        np.testing.assert_array_equal(tensor.asnumpy(), images)


def test_vmap_over_a_batch_gives_each_rows_result(fashion):
    def of_one_row(image, label):
        return (image * image).sum() + label

    results = mindspore.vmap(of_one_row)(*next(tensors(fashion().batch(BATCH))))
    pixels, numbers = next(iter(fashion().batch(BATCH)))
    np.testing.assert_allclose(results.asnumpy(), (pixels**2).sum(1) + numbers, rtol=1e-5)


def test_jet_over_a_batch_gives_the_derivatives(fashion):
    def curve(x):
        return ops.exp(ops.sin(x))

    images, _ = next(tensors(fashion().batch(8)))
    series = ops.stack([ops.ones_like(images), ops.zeros_like(images)])
    value, derivatives = ops.jet(curve, images, series)
    x = next(iter(fashion().batch(8)))[0]
    y = np.exp(np.sin(x))
    np.testing.assert_allclose(value.asnumpy(), y, atol=1e-5)
    np.testing.assert_allclose(
        derivatives.asnumpy(), [y * np.cos(x), y * (np.cos(x) ** 2 - np.sin(x))], atol=1e-5
    )


def test_what_the_manual_says_cannot_run_on_cpu_does_not(fashion):
    net = network()
    optimizer = nn.Adam(net.trainable_params())
    step = nn.TrainOneStepWithLossScaleCell(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer, nn.DynamicLossScaleUpdateCell(2**10, 2, 100)
    )
    data = fashion().batch(BATCH)
    with pytest.raises(RuntimeError, match=r"Unsupported op \[NPUGetFloatStatusV2\] on CPU"):
        float(step(*next(tensors(data)))[0])
    with pytest.raises(ValueError, match="are supported on device `CPU`"):
        train.Model(net, nn.CrossEntropyLoss(), optimizer, loss_scale_manager=amp.DynamicLossScaleManager())
    with pytest.raises(RuntimeError, match="Pre-init process only supports Ascend target"):
        model().build(data.to_mindspore())
    with pytest.raises(ValueError, match="Data sinking supports ascend or gpu device target"):
        mindspore.data_sink(step, data.to_mindspore())
