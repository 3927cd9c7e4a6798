import base64
import io

import pytest
import torch
from PIL import Image

from course_utils.diagnosis import Finding, Report
from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.pictures import draw
from course_utils.diagnosis.scope import describe_batch, describe_scope
from course_utils.display.style import COLOURS
from tests.diagnosis.rules.building import (
    batch_of,
    facts,
    observe,
    parts_of,
    ramp,
    sample_of,
    zeros,
)

NOTE = Finding("dtype", "note", "Seen.", "Do this.")
WARNING = Finding("leak", "warning", "Seen.", "Do this.", ("01", "Elsewhere"))


def test_a_finding_as_text():
    assert str(NOTE) == 'note: dtype\nSeen.\nFix: Do this.\nSee: Lesson 01, "The default\'s rules".'
    assert WARNING.lesson == 'Lesson 01, "Elsewhere"'
    assert WARNING.card().link[1].endswith("#Elsewhere")


def test_a_findings_samples_and_pictures_are_neither_printed_nor_compared():
    shown = Finding("dtype", "note", "Seen.", "Do this.", samples=[1], pictures=[("a", "b")])
    assert shown == NOTE
    assert repr(shown) == repr(NOTE)


@pytest.mark.parametrize(
    ("findings", "title", "ok"),
    [
        ([], "No findings", True),
        ([NOTE], "1 finding", True),
        ([WARNING, NOTE], "2 findings", False),
    ],
)
def test_a_report_shows_a_batch_only_if_it_is_ok(findings, title, ok):
    report = Report(findings, ["this", "that"], [], batch="One batch", pictures=[("a", "a.png")])
    assert report.ok == ok
    summary = f"{title}\nExamined: this; that." + ("\nOne batch" if ok else "")
    assert str(report).split("\n\n") == [*map(str, findings), summary]
    assert ("a.png" in report._repr_html_()) == ok


@pytest.mark.parametrize(
    ("findings", "examined", "green"),
    [([], ["it"], True), ([], [], False), ([NOTE], ["it"], False)],
)
def test_a_report_is_green_only_if_it_looked_and_found_nothing(findings, examined, green):
    assert (COLOURS["green"] in Report(findings, examined, [])._repr_html_()) == green


def test_a_report_that_could_not_check_everything_says_so_and_is_not_green():
    report = Report([], ["it"], [], unchecked=["a failed", "b was not run"])
    assert str(report).startswith("No findings, but a failed and b was not run\n")
    assert COLOURS["green"] not in report._repr_html_()
    assert report.ok


@pytest.mark.parametrize(
    ("severity", "colour"), [("error", "red"), ("warning", "orange"), ("note", "blue")]
)
def test_a_finding_is_shown_with_its_pictures_in_the_colour_of_its_severity(severity, colour):
    finding = Finding("dtype", severity, "Seen.", "Do this.", pictures=[("a", "a.png")])
    assert COLOURS[colour] in finding.card()._repr_html_()
    report = Report([finding], [], [])
    assert "a.png" in report._repr_html_()
    assert report.ok == (severity == "note")


def test_a_report_lists_what_it_left_out_and_twelve_roles():
    report = Report([], [], ["a", "b"], dict.fromkeys(range(13), "other"))
    assert "Examined: nothing.\nNot examined: a; b.\nRoles: 0 is other, 1 is" in str(report)
    assert str(report).endswith(", 11 is other.")


def test_the_scope_of_a_diagnosis_that_saw_nothing():
    examined, not_examined = describe_scope(facts(limits=["any sample"]))
    assert examined == []
    assert not_examined == [
        "any sample",
        "workers (this loader has none)",
        "your model and training loop",
        "leaks and mismatches (pass validation=)",
        "whether the labels are true",
    ]


OTHERS = "the other samples (samples=None scans all that the sampler gives)"
RELATED = "related samples, such as two shots of one item"
PAIRS = [torch.tensor([1.0, 2]), torch.tensor([3.0, 4])]


@pytest.mark.parametrize(
    ("given", "examined", "also_not_examined"),
    [
        ({"examined": 1, "length": 1}, ["all 1 samples"], []),
        ({"examined": 8, "length": 1000}, ["8 samples of 1,000"], [OTHERS]),
        ({"examined": 8}, ["8 samples"], [OTHERS]),
        ({"examined": 8, "stream": True, "stream_length": 8}, ["all 8 samples"], []),
        (
            {"examined": 8, "stream": True, "length": 8},
            ["the first 8 samples of the stream"],
            ["the rest of the stream"],
        ),
        ({"workers": 2}, [], ["workers"]),
        (
            {"workers": 3, "worker_collations": [Collation([], worker=n) for n in (0, 1, 0)]},
            ["batches from 2 of 3 workers (fork)"],
            [],
        ),
        (
            {"collations": [Collation([]), Collation([], pinned=parts_of(1))]},
            ["pinning, as a rehearsal"],
            [],
        ),
        ({"batches": {"first": 0}}, ["your step, on 1 batch"], []),
        ({"batches": {"first": 0, "last": 0}}, ["your step, on 2 batches"], []),
        ({"wrapper": True}, [], ["its workers, sampler and dataset, which are hidden"]),
        (
            {"validation": facts(examined=3, limits=["a copy"])},
            ["3 validation samples"],
            ["in validation, a copy", "leaks"],
        ),
        (
            {"validation": facts(examined=3), "overlap": (0, 50, "file", True)},
            ["3 validation samples", "50 of its samples for leaks, by file"],
            [RELATED],
        ),
        (
            {"collations": [batch_of(PAIRS)], "validation": observe(PAIRS)},
            ["2 validation samples", "2 for identical fields"],
            [RELATED],
        ),
    ],
)
def test_what_was_examined(given, examined, also_not_examined):
    _, usual = describe_scope(facts())
    done, left = describe_scope(facts(**given))
    assert done == examined
    assert [phrase for phrase in left if phrase not in usual] == also_not_examined


def test_the_first_batch_that_was_made_is_described_in_ten_lines():
    assert describe_batch(observe([None, {"a": {"b": 1}}], batch_size=1)) == (
        "One batch: dict of 1\n  a: dict of 1\n    b: Tensor [1] int64"
    )
    assert describe_batch(observe([(1,) * 9])).endswith("  8: Tensor [1] int64")
    assert describe_batch(observe([(1,) * 10])).endswith("  8: Tensor [1] int64\n  ...")


ROLES = {("image",): "image", ("mask",): "mask", ("boxes",): "boxes"}
BLACK = (0, 0, 0)
YELLOW = (240, 228, 66)


def picture(image, **more):
    ((_, address),) = draw([sample_of({"image": image} | more)], ROLES)
    encoded = address.removeprefix("data:image/png;base64,")
    return Image.open(io.BytesIO(base64.b64decode(encoded)))


def test_those_of_the_first_six_samples_that_have_an_image_are_drawn():
    samples = [sample_of({"image": ramp() if n else zeros(3)}, n) for n in range(8)]
    assert [caption for caption, _ in draw(samples, ROLES)] == [f"sample {n}" for n in range(1, 6)]
    assert draw(samples, {}) == []


@pytest.mark.parametrize(
    ("shape", "size"),
    [((8, 16), (128, 64)), ((16, 8), (64, 128)), ((5, 2000), (128, 1)), ((2000, 5), (1, 128))],
)
def test_a_picture_keeps_its_proportions(shape, size):
    assert picture(zeros(*shape)).size == size


@pytest.mark.parametrize(
    ("channels", "dtype", "colour"),
    [
        ([0.25, 0.5, 0.75], torch.float32, (63, 127, 191)),
        ([10, 20, 30, 40], torch.uint8, (10, 20, 30)),
        ([-2, 0, 2], torch.float32, (0, 127, 255)),
        ([0.5], torch.float32, (127, 127, 127)),
        ([0.5, 1], torch.float32, (127, 127, 127)),
    ],
)
def test_a_picture_keeps_its_colours_unless_they_are_out_of_range(channels, dtype, colour):
    image = torch.tensor(channels, dtype=dtype).view(-1, 1, 1).repeat(1, 8, 8)
    assert picture(image).getpixel((0, 0)) == colour


def test_each_class_in_a_mask_is_tinted_and_the_background_is_not():
    mask = torch.tensor([0] * 4 + [5] * 2 + [9] * 2).repeat(8, 1)
    tile = picture(zeros(3, 8, 8), mask=mask)
    assert [tile.getpixel((x, 0)) for x in (0, 70, 120)] == [BLACK, (153, 106, 0), (0, 105, 77)]


@pytest.mark.parametrize(
    ("box", "columns"),
    [
        ([2, 1, 10, 7], [16, 17, 79, 80]),
        ([10, 7, 2, 1], [16, 17, 79, 80]),
        ([torch.nan, 1, 10, 7], [0, 1, 79, 80]),
        ([-1e30, 1, 1e30, 7], []),
        ([2, 1, 10, 7, 1], []),
        ([2, 1], []),
    ],
)
def test_boxes_are_outlined_to_scale_even_if_they_are_wrong(box, columns):
    tile = picture(zeros(3, 8, 16), boxes=torch.tensor(box))
    assert [x for x in range(128) if tile.getpixel((x, 32)) == YELLOW] == columns
