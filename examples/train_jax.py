"""A jitted JAX step on bfloat16 batches of Fashion-MNIST's TFRecord files.

python examples/make_fashion_mnist.py fashion && python examples/train_jax.py fashion
"""

import sys

import feedline as ds
import jax
import jax.numpy as jnp
from feedline import transforms, vision

EPOCHS = 3
Weights = list[jax.Array]


def batches(split: str) -> ds.Dataset:
    files = f"{sys.argv[1]}/tfrecord/{split}-*"
    rows = ds.TFRecordDataset(files, columns_list=["image", "label"], shuffle=split == "train")
    data = rows.map(vision.Decode(mode="gray"), "image").map(transforms.Squeeze(), "label").cache()
    data = data.map([vision.Normalize([73], [90]), transforms.TypeCast(jnp.bfloat16)], "image")
    return data.batch(200, drop_remainder=True)  # A batch of another shape would be compiled anew.


@jax.jit
def logits(weights: Weights, images: jax.Array) -> jax.Array:
    """The weights are kept in float32, and multiplied in the images' type."""
    hidden, output = (layer.astype(images.dtype) for layer in weights)
    return (jax.nn.relu(images.reshape(len(images), -1) @ hidden) @ output).astype(jnp.float32)


def loss(weights: Weights, images: jax.Array, labels: jax.Array) -> jax.Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits(weights, images)), labels[:, None], 1).mean()


@jax.jit
def step(weights: Weights, images: jax.Array, labels: jax.Array, rate: float) -> Weights:
    gradients = jax.grad(loss)(weights, images, labels)
    return [layer - rate * gradient for layer, gradient in zip(weights, gradients, strict=True)]


train, test = batches("train").to_jax(), batches("test").to_jax()
initial = jax.nn.initializers.lecun_normal()
weights = [initial(jax.random.key(0), (784, 128)), initial(jax.random.key(1), (128, 10))]

for epoch in range(EPOCHS):
    for number, (images, labels) in enumerate(train):
        weights = step(weights, images, labels, 0.3 * (1 - (epoch + number / len(train)) / EPOCHS))
    hits = train.stats()["epochs"][-1]["cache"]["memory_hits"]
    print(f"epoch {epoch}: {images.dtype} batches, {hits} cache hits")

scores = [(logits(weights, images).argmax(1) == labels).mean() for images, labels in test]
print(f"test accuracy: {sum(scores) / len(scores):.4f}")
