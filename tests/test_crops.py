import pytest
import torch

from course_utils import average_crops
from course_utils.models import small_classifier


@pytest.mark.parametrize("over", ["logits", "probabilities"])
@pytest.mark.parametrize(("photos", "count"), [(1, 5), (5, 5), (3, 10), (4, 1)])
def test_it_matches_a_loop_over_photos_for_any_strides(photos, count, over):
    model = small_classifier(3).eval()
    crops = torch.randn(count, photos, 3, 9, 9).transpose(0, 1).requires_grad_()
    finish = torch.nn.Softmax(1) if over == "probabilities" else torch.nn.Identity()
    expected = torch.stack([finish(model(photo)).mean(0) for photo in crops])
    result = average_crops(model, crops, over)
    torch.testing.assert_close(result, expected)
    gradients = [torch.autograd.grad(scores[:, 0].sum(), crops) for scores in (result, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_it_stays_on_the_device(device):
    scores = average_crops(small_classifier(3).to(device), torch.ones(2, 5, 3, 9, 9).to(device))
    assert (scores.device.type, scores.shape) == (device, (2, 3))


@pytest.mark.parametrize(
    ("crops", "over", "message"),
    [
        (torch.ones(2, 3, 4, 4), "logits", r"but is \[2, 3, 4, 4\]"),
        (torch.ones(1, 2, 1, 3, 4, 4), "logits", r"but is \[1, 2, 1, 3, 4, 4\]"),
        (torch.ones(2, 0, 3, 4, 4), "logits", r"but is \[2, 0, 3"),
        ((torch.ones(2, 3, 4, 4),) * 5, "logits", "torch.stack"),
        (torch.ones(1, 5, 3, 4, 4), "votes", "'votes'"),
    ],
)
def test_bad_input_is_explained(crops, over, message):
    with pytest.raises((TypeError, ValueError), match=message):
        average_crops(small_classifier(2), crops, over)


def test_logits_are_averaged_unless_probabilities_are_asked_for():
    crops = torch.tensor([[1.0, 2], [3, 8]]).view(1, 2, 2, 1, 1)
    assert average_crops(torch.nn.Flatten(), crops).tolist() == [[2, 5]]
