import pytest

from course_utils.data.photos.csv_table import read_table


@pytest.fixture
def read(tmp_path):
    def table_of(text):
        (tmp_path / "labels.csv").write_bytes(text.encode())
        return read_table(tmp_path / "labels.csv", ("file", "label"))

    return table_of


@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_header_is_in_lower_case_and_the_cells_are_as_written(read, delimiter):
    table = read("Label |FILE\nCat| A.png ".replace("|", delimiter))
    assert table == (["label", "file"], [(2, ["Cat", "A.png"])], delimiter)


def test_every_row_is_as_long_as_the_header(read):
    table = read("file,label,note\na\nb,x,,,\nc,y,z")
    assert [row.cells for row in table.rows] == [["a", "", ""], ["b", "x", ""], ["c", "y", "z"]]


def test_one_filled_cell_past_the_header_is_refused(read):
    with pytest.raises(ValueError, match="line 2: .* has more cells than the header"):
        read("file,label\na,x,,y")


def test_a_row_knows_the_line_that_it_starts_on(read):
    table = read('file,label\n\na,"two\nlines"\n , \nb,x')
    assert [row.line for row in table.rows] == [3, 6]


def test_a_quote_in_the_first_line_that_swallows_a_large_file_is_found(read):
    with pytest.raises(ValueError, match="line 1: a quote opens"):
        read('"file,label\n' + "x" * 140_000)


def test_the_header_may_be_the_hundredth_row_and_no_later(read):
    assert read("title\n" * 99 + "file,label").header == ["file", "label"]
    with pytest.raises(ValueError, match=r"its first row has \['title'\]"):
        read("title\n" * 100 + "file,label")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("file,class", ["file", "class"]),
        ("file,label,Label", ["file", "label", "Label"]),
        ("a\tb,c\td\n1\t2\t3\t4", ["a", "b,c", "d"]),
        (",".join("abcdefghijklm"), list("abcdefghijkl")),
        ("x" * 41, ["x" * 40]),
    ],
)
def test_a_wrong_header_is_shown_up_to_12_cells_of_40_characters(read, text, shown):
    with pytest.raises(ValueError, match="called 'file' and one called 'label'") as error:
        read(text)
    assert f"its first row has {shown}." in str(error.value)
