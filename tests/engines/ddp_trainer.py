"""One rank of test_distributed.py's training run: NAME EPOCHS [STEP AT WHICH RANK 1 DIES]."""

import json
import os
import signal
import sys
from pathlib import Path

import feedline
import torch
import torch.distributed as dist

STEPS_BETWEEN_CHECKPOINTS = 4
CHECKPOINT = Path("checkpoint.pt")

name, epochs, fatal_step = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
rank, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
dist.init_process_group("gloo", Path(f"{name}.store").resolve().as_uri(), rank=rank, world_size=count)

data = feedline.TFRecordDataset(sorted(map(str, Path().glob("part-*"))), shuffle=True)
loader = data.shard("auto", with_valid=True).batch(48 // count).to_torch(as_dict=True)
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
step = first_epoch = 0
if CHECKPOINT.exists():
    saved = torch.load(CHECKPOINT)
    model.load_state_dict(saved["model"])
    loader.load_state_dict(saved["data"])
    step, first_epoch = saved["step"], saved["epoch"]

with open(f"{name}-{rank}.log", "w") as log:
    for epoch in range(first_epoch, epochs):
        loader.sampler.set_epoch(epoch)
        for batch in loader:
            errors = (model(batch["x"]) - batch["y"]).square().ravel()
            optimizer.zero_grad()
            (errors * batch["valid"]).mean().backward()
            optimizer.step()
            step += 1
            rows = batch["id"].ravel()[batch["valid"]].tolist()
            print(json.dumps({"epoch": epoch, "step": step, "rows": rows}), file=log, flush=True)
            if rank == 0 and step % STEPS_BETWEEN_CHECKPOINTS == 0:
                saved = {"model": model.state_dict(), "data": loader.state_dict()}
                torch.save({**saved, "step": step, "epoch": epoch}, "partial.pt")
                os.replace("partial.pt", CHECKPOINT)
            if rank == 1 and fatal_step == [str(step)]:
                os.kill(os.getpid(), signal.SIGKILL)

weights = torch.cat([parameter.ravel() for parameter in model.parameters()]).tolist()
Path(f"{name}-{rank}.weights").write_text(json.dumps(weights))
dist.destroy_process_group()
