import subprocess
import sys

from support.cache import picture_job, write_pictures
from support.programs import TIMEOUT

TRAINER = """
import sys, feedline, torch
torch.manual_seed(0)
torch.set_num_threads(1)
loader = (feedline.load(sys.argv[1]) if sys.argv[1:] else feedline.attach("sweep", timeout=120)).to_torch()
images, _ = next(iter(loader))
model = torch.nn.Linear(images[0].numel(), len(loader.classes))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
for epoch in range(2):
    loader.sampler.set_epoch(epoch)
    for images, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.flatten(1) / 255), labels)
        loss.backward()
        optimizer.step()
        images.zero_()
print(len(loader), len(loader.dataset), loader.batch_size, model.bias.tolist())
"""


def test_torch_trainers_on_a_stream_learn_what_one_learns_alone(feedline, running_server):
    job = feedline.job_file(picture_job(write_pictures(feedline.folder / "pictures", 30)))
    trainers = [
        subprocess.Popen(
            [sys.executable, "-c", TRAINER, *file], env=feedline.env, stdout=subprocess.PIPE, text=True
        )
        for file in ([job], [], [])
    ]
    try:
        producer = feedline.call("feedline", "serve", job, "--name", "sweep", "--consumers", 2, "--epochs", 2)
        alone, *attached = [trainer.communicate(timeout=TIMEOUT)[0] for trainer in trainers]
    finally:
        for trainer in trainers:
            trainer.kill()
    assert producer.returncode == 0, producer.stderr
    assert alone.startswith("4 30 8 [") and attached == [alone] * 2
