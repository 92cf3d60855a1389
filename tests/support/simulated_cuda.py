"""As much of CUDA as the device feed uses, on the CPU. A copy happens as late as its events allow."""

import contextlib

import torch
from torch.overrides import TorchFunctionMode


class Stream:
    def __init__(self):
        self.work = []
        self.done = 0

    def run(self, until=None):
        for step in self.work[self.done : until]:
            self.done += 1
            step()

    def record_event(self):
        return Event(self, len(self.work))

    def wait_event(self, event):
        self.work.append(event.synchronize)


class Event:
    def __init__(self, stream, place):
        self.stream, self.place = stream, place

    def synchronize(self):
        self.stream.run(self.place)


class SimulatedCuda(TorchFunctionMode):
    """A tensor on this device is a CPU tensor that holds rubbish until its copy has run."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.main = self.current = Stream()
        self.side = Stream()
        self.blocks, self.sent, self.recorded = [], [], []
        monkeypatch.setattr(torch.cuda, "Stream", lambda device: self.side)
        monkeypatch.setattr(torch.cuda, "stream", self.using)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda device=None: self.current)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda *pair: self.recorded.append(pair))

    @contextlib.contextmanager
    def using(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    def _copy(self, source, non_blocking=False):
        assert non_blocking and self.current is self.side
        assert source.untyped_storage().data_ptr() in [block.data_ptr() for block in self.blocks]
        target = torch.full_like(source, 111)
        self.side.work.append(lambda: target.data.copy_(source))
        self.sent.append(target)
        return target

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        if function is torch.empty and options.pop("pin_memory", False):
            self.blocks.append(function(*arguments, **options))
            return self.blocks[-1]
        if function is torch.Tensor.to and arguments[1:] == (torch.device("cuda:0"),):
            return self._copy(arguments[0], **options)
        is_kernel = function.__name__ != "__get__" and arguments
        if is_kernel and any(arguments[0] is tensor for tensor in self.sent):
            self.current.run()
        return function(*arguments, **options)
