import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor

from course_utils.teaching.exercise import Mistake
from course_utils.teaching.pictures import gradient, require_picture

SIZE = (24, 32)
PHOTO = gradient(0, SIZE)


def resized(photo):
    return to_tensor(photo.convert("RGB").resize((32, 24)))


def objection(found, photo=PHOTO):
    try:
        require_picture(photo, SIZE, found)
    except Mistake as mistake:
        return str(mistake)
    return None


def changed(where, by, photo=PHOTO):
    picture = resized(photo)
    picture[where] += by
    return picture


def test_gradients_differ_in_size_and_in_blue():
    photos = [gradient(number, SIZE) for number in range(4)]
    assert [photo.size for photo in photos] == [(160, 120), (224, 48), (24, 18), (160, 120)]
    assert photos[0].getpixel((0, 0)) == (40, 30, 20)
    assert photos[2].getpixel((23, 17)) == (220, 200, 70)


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (resized(PHOTO), None),
        (resized(PHOTO).mT, "Resize takes (height, width)."),
        (resized(PHOTO)[:, 1:], "Wrong size."),
        (resized(PHOTO)[:1], "A photo in mode RGB was not made RGB."),
        (resized(PHOTO)[None], "A photo in mode RGB was not made RGB."),
        (changed((2, 0, 0), by=1.41), None),  # Blue is 0.08 there.
        (changed((2, 0, 0), by=1.43), "The pixels should be scaled to run from 0 to 1."),
        (resized(PHOTO).double(), "Models take float32."),
        (resized(PHOTO.convert("L")), "The colour was thrown away."),
        (resized(PHOTO).flip(1), "Much was cut off, or it was turned."),
        (resized(PHOTO).flip(2), "Much was cut off, or it was turned."),
    ],
)
def test_each_mistake_is_named(found, message):
    assert objection(found) == message


@pytest.mark.parametrize(
    ("mode", "allowed", "refused"), [("RGB", 0.024, 0.026), ("P", 0.059, 0.061)]
)
def test_colours_may_drift_a_little(mode, allowed, refused):
    photo = PHOTO.convert(mode)
    assert objection(changed(2, allowed, photo), photo) is None
    message = f"The colours of a photo in mode {mode} are wrong."
    assert objection(changed(2, -refused, photo), photo) == message


@pytest.mark.parametrize(
    ("tint", "message"), [(0.009, "The colour was thrown away."), (0.011, None)]
)
def test_a_faint_tint_counts_as_colour(tint, message):
    photo = Image.new("RGB", (9, 9), (100, 100, 104))
    found = torch.full((3, 24, 32), 100 / 255)
    found[2] += tint
    assert objection(found, photo) == message


def test_a_grey_photo_may_stay_grey():
    photo = PHOTO.convert("L")
    assert objection(resized(photo), photo) is None


def test_colours_are_compared_in_the_middle_where_padding_does_not_reach():
    photo = gradient(1, SIZE)
    padded = torch.zeros(3, 24, 32)
    padded[:, 9:15, 6:26] = resized(photo)[:, 9:15, 6:26]
    assert objection(padded, photo) is None
    padded[:, 9:15, 6:8] = 0
    assert "colours" in objection(padded, photo)


@pytest.mark.parametrize(
    ("cut", "message"), [(28, None), (31, "Much was cut off, or it was turned.")]
)
def test_about_a_third_may_be_cropped(cut, message):
    assert objection(resized(PHOTO.crop((cut, 0, 160 - cut, 120)))) == message


@pytest.mark.parametrize(
    ("by", "message"), [(0.009, None), (0.011, "Much was cut off, or it was turned.")]
)
@pytest.mark.parametrize("edge", [(0, slice(None), slice(4)), (1, slice(4))])
def test_a_picture_of_one_colour_must_stay_so(edge, by, message):
    photo = Image.new("RGB", (32, 24), (10, 90, 200))
    assert objection(changed(edge, by, photo), photo) == message


@pytest.mark.parametrize(
    ("row", "column", "counts"),
    [(9, 6, True), (14, 25, True), (8, 6, False), (9, 5, False), (15, 25, False), (14, 26, False)],
)
def test_the_middle_is_six_rows_less_six_columns_at_each_end(row, column, counts):
    photo = Image.new("RGB", (9, 9), (10, 90, 200))
    found = changed((2, row, column), by=-4, photo=photo)
    assert (objection(found, photo) is not None) == counts
