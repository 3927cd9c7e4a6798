"""The small networks that the lessons train. They are stand-ins, sized for two CPU cores."""

from itertools import pairwise

from torch import Tensor, channels_last, is_tensor, nn
from torch.nn.functional import interpolate

BATCH_AXES = 4
USUAL_OBJECTS = 3  # The detector's caps are set for so many in an image,
MOST_CROWDING = 10  # and grow up to this many times.


class _Block(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        # A CPU trains a third faster with each pixel's channels side by side in memory. The shape
        # stays the same. What is not a batch of images goes on, for the convolution to refuse.
        if is_tensor(images) and images.ndim == BATCH_AXES and images.device.type == "cpu":
            images = images.contiguous(memory_format=channels_last)
        return super().forward(images)


def _block(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return _Block(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def small_classifier(classes: int) -> nn.Sequential:
    """Four convolutions and a linear layer: `[B, 3, H, W]` of any size to `[B, classes]`.

    Args:
        classes: How many classes it tells apart.
    """
    blocks = [_block(*widths, stride=2) for widths in pairwise([3, 24, 48, 64])]
    head = [nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, classes)]
    return nn.Sequential(*blocks, _block(64, 64, stride=1), *head)


class _Segmenter(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        scores = super().forward(images).contiguous()
        return interpolate(scores, images.shape[-2:], mode="bilinear")


def small_segmenter(classes: int) -> nn.Module:
    """Five convolutions and an enlargement: `[B, 3, H, W]` to scores `[B, classes, H, W]`.

    Args:
        classes: How many classes it tells apart, the background included.
    """
    layers = [(3, 24, 2), (24, 48, 2), (48, 48, 1), (48, 48, 1)]
    blocks = [_block(*layer) for layer in layers]
    return _Segmenter(*blocks, nn.Conv2d(48, classes, 1))


def small_detector(classes: int, keypoints: int = 0, *, objects: int = 3) -> nn.Module:
    """torchvision's KeypointRCNN on five convolutions, or its FasterRCNN without keypoints.

    Images are scaled inside the model to about 96 px, and predictions are scaled back.

    Args:
        classes: How many classes it tells apart, the background included.
        keypoints: How many keypoints each object has.
        objects: The most that an image is expected to hold. More raises the caps on proposals and
            detections, and costs time.
    """
    from torchvision.models import detection
    from torchvision.models.detection import anchor_utils, faster_rcnn, keypoint_rcnn
    from torchvision.ops import MultiScaleRoIAlign

    width = 48
    crowding = min(max(objects / USUAL_OBJECTS, 1), MOST_CROWDING)
    candidates = round(100 * crowding)
    proposals = round(24 * crowding)
    layers = [(3, 16, 2), (16, 32, 2), (32, width, 1), (width, width, 2), (width, width, 1)]
    backbone = nn.Sequential(*(_block(*layer) for layer in layers))
    backbone.out_channels = width  # type: ignore[assignment]
    settings = {
        "min_size": 96,
        "max_size": 128,
        "rpn_anchor_generator": anchor_utils.AnchorGenerator(((24, 36),), ((1.0, 1.4),)),
        "rpn_pre_nms_top_n_train": candidates,
        "rpn_post_nms_top_n_train": proposals,
        "rpn_pre_nms_top_n_test": candidates,
        "rpn_post_nms_top_n_test": proposals,
        "rpn_batch_size_per_image": 64,
        "box_roi_pool": MultiScaleRoIAlign(["0"], output_size=4, sampling_ratio=1),
        "box_head": faster_rcnn.TwoMLPHead(width * 4 * 4, 128),
        "box_predictor": faster_rcnn.FastRCNNPredictor(128, classes),
        "box_batch_size_per_image": round(16 * crowding**0.5),
        "box_detections_per_img": round(10 * crowding),
        "box_nms_thresh": 0.3,
    }
    if not keypoints:
        return detection.FasterRCNN(backbone, **settings)
    return detection.KeypointRCNN(
        backbone,
        keypoint_roi_pool=MultiScaleRoIAlign(["0"], output_size=6, sampling_ratio=1),
        keypoint_head=keypoint_rcnn.KeypointRCNNHeads(width, (32, 32)),
        keypoint_predictor=keypoint_rcnn.KeypointRCNNPredictor(32, keypoints),
        **settings,
    )
