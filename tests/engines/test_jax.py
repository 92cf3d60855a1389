"""to_jax(). The number of devices is fixed at JAX's start, so each case runs in a process of its own."""

import socket

import pytest
from support.datasets import finish, start_python

pytestmark = pytest.mark.usefixtures("own_settings")

START = """
        import itertools, jax, jax.numpy as jnp, pytest
        from feedline import transforms
        from jax.sharding import NamedSharding, PartitionSpec
        jax.config.update("jax_num_cpu_devices", 4)
        rows = np.random.default_rng(0).normal(size=(18, 5)).astype(np.float32)
        data = ds.NumpySlicesDataset({"x": rows, "label": np.arange(18)}, shuffle=False)
"""


def check(program):
    result = finish(start_python(START + program))
    assert (result.returncode, result.stderr) == (0, "")


def test_types_length_and_state():
    check("""
        loader = data.map(transforms.TypeCast(jnp.bfloat16), "x").batch(4).to_jax(as_dict=True)
        kept = [batch for _ in range(2) for batch in loader]
        assert (len(loader), len(kept)) == (5, 10)
        assert all(isinstance(value, jax.Array) for batch in kept for value in batch.values())
        assert (kept[0]["x"].dtype, kept[0]["label"].dtype) == (jnp.bfloat16, jnp.int32)
        assert (jnp.concatenate([batch["x"] for batch in kept[:5]]) == jnp.asarray(rows, jnp.bfloat16)).all()

        first, second = (data.shuffle(18).batch(4).to_jax() for _ in range(2))
        first.set_epoch(3)
        batches = iter(first)
        next(batches), next(batches)
        second.load_state_dict(first.state_dict())
        rest = [labels.tolist() for _, labels in batches]
        assert len(rest) == 3 and [labels.tolist() for _, labels in second] == rest

        odd = ds.NumpySlicesDataset({"name": ["a", "née"], "id": [1, 2**40]}, shuffle=False).batch(2)
        with pytest.raises(OverflowError, match="'id' holds 1099511627776.*jax_enable_x64"):
            list(odd.to_jax())
        jax.config.update("jax_enable_x64", True)
        assert [column.tolist() for column in next(iter(odd.to_jax()))] == [["a", "née"], [1, 2**40]]
    """)


def test_a_sharding_spreads_each_batch_over_the_devices():
    check("""
        sharding = NamedSharding(jax.make_mesh((4,), ("rows",)), PartitionSpec("rows"))
        double = jax.jit(lambda x: 2 * x, donate_argnums=0)
        batches = list(data.batch(8, drop_remainder=True).to_jax(sharding))
        assert len(batches) == 2
        for start, (x, labels) in zip((0, 8), batches):
            assert x.sharding == labels.sharding == sharding
            parts = [part.data.tolist() for part in labels.addressable_shards]
            assert parts == np.arange(start, start + 8).reshape(4, 2).tolist()
            np.testing.assert_array_equal(double(x), 2 * rows[start : start + 8])

        assert next(iter(data.batch(8).to_jax(jax.devices()[2])))[0].devices() == {jax.devices()[2]}
        with pytest.raises(ValueError, match="drop_remainder=True"):
            list(data.batch(8).to_jax(sharding))
        with pytest.raises(TypeError, match="NamedSharding"):
            data.to_jax(PartitionSpec("rows"))
    """)


def test_each_process_gives_its_part_of_a_global_batch():
    program = """
        import jax
        jax.config.update("jax_cpu_collectives_implementation", None)  # Gloo would listen beyond loopback.
        jax.distributed.initialize(
            "{address}", 2, {rank}, [0], "deactivate", coordinator_bind_address="{address}"
        )
        mesh = jax.sharding.Mesh(jax.devices(), ("rows",))
        data = ds.NumpySlicesDataset(np.arange(8), shuffle=False).shard("auto").batch(2)
        for (batch,) in data.to_jax(jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))):
            (part,) = batch.addressable_shards
            print(batch.shape, part.index[0].start, part.data.tolist())
    """
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
    processes = [start_python(program.format(address=address, rank=rank)) for rank in range(2)]
    results = list(map(finish, processes))
    assert [result.stdout for result in results] == [
        "(4,) 0 [0, 2]\n(4,) 0 [4, 6]\n",
        "(4,) 2 [1, 3]\n(4,) 2 [5, 7]\n",
    ], results[0].stderr
