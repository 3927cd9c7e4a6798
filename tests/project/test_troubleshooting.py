"""The troubleshooting page quotes real errors, and its code runs."""

import re
import sys
from types import ModuleType

import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms import v2

pytest.importorskip("docutils", reason="needs the site extra")
pytest.importorskip("transformers", reason="needs the libraries extra")

from tests.browser import real_errors  # noqa: E402
from tools import lessons  # noqa: E402
from tools.run_tests import is_pinned  # noqa: E402
from tools.site.errors import blocks, read_entries  # noqa: E402

PAGE = (lessons.ROOT / "docs/troubleshooting.md").read_text("utf-8")
ENTRIES = read_entries(PAGE)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="quotes the messages of Linux")
@pytest.mark.skipif(not is_pinned("torch"), reason="quotes the messages of the pinned torch")
def test_each_message_is_really_raised():
    printed = " ".join(" ".join(whole.split()) for whole, _ in real_errors.real_tracebacks())
    missing = []
    for entry in ENTRIES:
        for message in entry.tested_messages:
            pattern = r"\S*".join(re.escape(piece) for piece in message.split("..."))
            if not re.search(pattern, printed):
                missing.append(message)
    assert missing == []


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A module with the objects that the page takes a reader to have."""
    monkeypatch.chdir(tmp_path)
    for name in ("cats", "dogs"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        real_errors.PHOTO.save(tmp_path / "photos" / name / "1.jpg")
    own = ModuleType("reader")
    own.images = torch.rand(8, 3, 8, 8)
    own.crops = torch.rand(2, 5, 3, 8, 8)
    own.labels = torch.tensor([0, 1, 2, 0, 1, 2, 0, 0])
    own.logits = torch.rand(8, 3)
    own.dataset = TensorDataset(own.images, own.labels)
    own.dataset.targets = own.labels.tolist()
    own.loader = DataLoader(own.dataset, batch_size=4)
    own.model = nn.Sequential(nn.Conv2d(3, 3, 8), nn.Flatten())
    own.image = real_errors.PHOTO
    own.mask = Image.new("L", (8, 8))
    own.transform = v2.ToImage()
    own.frame = pd.DataFrame({"label": [0, 1]}, index=[3, 17])
    own.rows = real_errors.datasets.Dataset.from_dict({"image": [own.image] * 2})
    own.tokenizer = real_errors.tokenizer(pad_token="<pad>")
    own.input_ids = torch.tensor([[2, 2, 0], [2, 0, 0]])
    own.attention_mask = torch.tensor([[1, 1, 1], [1, 1, 0]])
    own.device = "cpu"
    own.epoch = own.rank = 0
    own.world_size = 2
    exec(blocks(PAGE, "python")[0], vars(own))
    return own


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.anchor)
def test_the_code_to_paste_runs(entry, reader, monkeypatch):
    # profile has its own tests, and takes seconds.
    monkeypatch.setattr("course_utils.profile", iter)
    assert entry.code
    for code in entry.code:
        names = dict(vars(reader))
        exec(code, names)
        loader = names["loader"]
        if loader.dataset is reader.dataset and loader.num_workers == 0:
            list(loader)  # A collate_fn or a sampler runs only now.
        if code.startswith("transform = "):
            names["transform"](reader.image)


def test_every_lesson_answers_some_entry():
    linked = set(re.findall(r"solutions/(\w+)\.ipynb#", PAGE))
    assert {source.stem for source in lessons.sources()} <= linked


def test_no_two_entries_share_an_address_or_a_message():
    anchors = [entry.anchor for entry in ENTRIES]
    messages = [message for entry in ENTRIES for message in entry.messages]
    assert len(set(anchors)) == len(anchors)
    assert len(set(messages)) == len(messages)


def test_an_entry_without_causes_is_refused_by_name():
    with pytest.raises(ValueError, match='"It fails" needs'):
        read_entries("## Group\n\n### It fails\n\n*In other words:* it breaks.\n")
