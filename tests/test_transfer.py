import torch

from course_utils import Batch
from course_utils.transfer import prefetch


def test_batches_arrive_in_order_on_the_device():
    batches = [Batch(x=torch.ones(n)) for n in (1, 2)]
    moved = list(prefetch(batches, torch.device("meta")))
    assert [(len(batch.x), batch.x.is_meta) for batch in moved] == [(1, True), (2, True)]


def test_on_cuda_the_step_waits_for_a_copy_that_does_not_block(monkeypatch):
    events = []

    class Stream:
        def __init__(self, name):
            self.name = name

        def __enter__(self):
            events.append(f"on the {self.name}")

        def __exit__(self, *_):
            events.append("back")

        def wait_stream(self, other):
            events.append(f"{self.name} waits for {other.name}")

    class OnTheCard(torch.Tensor):
        is_cuda = True

        def record_stream(self, stream):
            events.append(f"kept for {stream.name}")

    class Leaf:
        def to(self, _device, non_blocking):
            events.append(f"non_blocking={non_blocking}")
            return [torch.ones(1).as_subclass(OnTheCard), torch.ones(1)]

    monkeypatch.setattr(torch.cuda, "Stream", lambda _device: Stream("side"))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _device: Stream("main"))
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: stream)
    (moved,) = prefetch([Batch(x=Leaf())], torch.device("cuda"))
    assert moved.x[0].is_cuda
    assert events == [
        "on the side",
        "non_blocking=True",
        "back",
        "main waits for side",
        "kept for main",
    ]
