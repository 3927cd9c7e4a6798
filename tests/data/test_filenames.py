import sys
from pathlib import Path

import pytest

from course_utils.data.filenames import existing_file, first_few, plain_name, printable

COMPOSED = "caf\u00e9"
DECOMPOSED = "cafe\u0301"


@pytest.mark.parametrize(
    ("name", "text"), [("café", "café"), ("caf\udce9", r"caf\xe9"), (Path("a"), "a"), (7, "7")]
)
def test_any_name_can_be_printed(name, text):
    assert printable(name) == text


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        (DECOMPOSED, COMPOSED),
        (" Sea \u00a0\tlion ", "Sea lion"),
        ("caf\udce9", r"caf\xe9"),
        ("m²", "m²"),
    ],
)
def test_a_plain_name_has_composed_accents_and_single_spaces(name, plain):
    assert plain_name(name) == plain


def test_a_message_names_the_first_three_files():
    assert first_few(["d", "caf\udce9", "b", "a"]) == r"d, caf\xe9, b"


@pytest.mark.parametrize("written", [COMPOSED, DECOMPOSED])
@pytest.mark.parametrize("stored", [COMPOSED, DECOMPOSED])
def test_a_file_is_found_however_its_accent_is_written(tmp_path, stored, written):
    (tmp_path / stored).touch()
    assert (tmp_path / stored).samefile(existing_file(str(tmp_path), written))


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS takes the two for one name")
def test_the_exact_spelling_wins_where_both_exist(tmp_path):
    (tmp_path / COMPOSED).touch()
    (tmp_path / DECOMPOSED).touch()
    assert existing_file(str(tmp_path), DECOMPOSED) == str(tmp_path / DECOMPOSED)


def test_a_folder_or_an_absent_name_is_no_file(tmp_path):
    (tmp_path / "folder").mkdir()
    assert existing_file(str(tmp_path), "folder") is None
    assert existing_file(str(tmp_path), "absent") is None
