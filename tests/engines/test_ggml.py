import re

from PIL import Image


def test_the_c_trainer_learns_fashion_mnist_through_the_cache(feedline, running_server, fashion_mnist):
    result = feedline.call("train_ggml", fashion_mnist)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(\d+) cache hits", result.stdout) == ["0", "60000"]
    assert float(re.search(r"test accuracy: (\S+)", result.stdout)[1]) >= 0.85


def test_the_c_trainer_refuses_images_of_another_size(feedline, running_server, tmp_path):
    for split in "train", "test":
        (tmp_path / "png" / split / "a").mkdir(parents=True)
        for number in range(200):
            Image.new("L", (8, 8)).save(tmp_path / "png" / split / "a" / f"{number}.png")
    result = feedline.call("train_ggml", tmp_path)
    assert result.returncode == 1
    assert "28 x 28" in result.stderr
