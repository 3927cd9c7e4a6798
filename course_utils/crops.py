"""One prediction per image from several crops of it (lesson 05)."""

from collections.abc import Callable

from torch import Tensor


def average_crops(model: Callable[[Tensor], Tensor], crops: Tensor, over: str = "logits") -> Tensor:
    """Run `model` on `[B, crops, C, H, W]` and average to `[B, classes]`.

    `over="probabilities"` averages after softmax and returns probabilities: train on their log
    with `nll_loss`, since `cross_entropy` would apply softmax a second time.
    """
    if over not in ("logits", "probabilities"):
        raise ValueError(f"over must be 'logits' or 'probabilities', not {over!r}.")
    if not isinstance(crops, Tensor):
        raise TypeError(
            f"crops must be one tensor, not a {type(crops).__name__}. For the tuple that FiveCrop "
            "makes of a whole batch, use torch.stack(crops, dim=1)."
        )
    if crops.ndim != 5 or crops.shape[1] == 0:
        raise ValueError(f"crops must be [B, crops, C, H, W], but is {list(crops.shape)}.")
    scores = model(crops.flatten(0, 1)).unflatten(0, crops.shape[:2])
    return (scores.softmax(dim=2) if over == "probabilities" else scores).mean(dim=1)
