"""The course's one download: an ImageNet ResNet-18, for the end of lesson 05."""

import logging
from typing import SupportsInt

import timm
from huggingface_hub.utils import disable_progress_bars
from timm.data import ImageNetInfo
from torch import nn

MODEL = "timm/resnet18.a1_in1k"


def load_resnet18() -> nn.Module | None:
    """The model in evaluation mode. If it cannot be fetched, says so and returns None."""
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # It reports every retry, and advertises access tokens.
    try:
        with disable_progress_bars():
            return timm.create_model(MODEL.removeprefix("timm/"), pretrained=True).eval()
    except Exception as error:  # The hub's client has many ways to say "no network".
        print(f"Skipped: {MODEL} could not be downloaded ({type(error).__name__}).")
        return None
    finally:
        hub_log.setLevel(level)


def imagenet_name(index: SupportsInt) -> str:
    """The short name of an ImageNet class."""
    return ImageNetInfo().index_to_description(int(index)).split(",")[0]
