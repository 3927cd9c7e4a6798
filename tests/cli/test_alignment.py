"""Which cell, or which line, of one version became which of another."""

import pytest
from nbformat import v4

from course_utils.cli.update.alignment import align, merge_lines


def cell(source, *tags, id=None):
    return {"cell_type": "code", "id": id, "source": source, "metadata": {"tags": tags}}


def cells(*sources):
    return [cell(source, id=f"cell-{number}") for number, source in enumerate(sources)]


def fifty_words(opening, shared, own):
    """The opening's three words, more that all versions have, and the rest unlike any other's."""
    words = [f"word{n}" if n < shared else f"{own}{n}" for n in range(3, 50)]
    return f"{opening}\n{' '.join(words)}"


PLAIN = "show(a, b)"
CHECK = 'check("01-a")'


@pytest.mark.parametrize(
    ("opening", "old_tags", "new_tags", "enough"),
    [
        (PLAIN, [], [], 25),
        (PLAIN, ["setup"], ["setup"], 10),
        (PLAIN, ["setup"], [], 25),
        (PLAIN, [], ["setup"], 25),
        (PLAIN, ["settings"], [], 25),
        (PLAIN, [], ["settings"], 25),
        (CHECK, [], [], 10),
        ("def f(x): ...", [], [], 25),
        ("def f(x): ...", ["exercise"], [], 5),
        ("class F(G): ...", ["exercise"], [], 5),
        ("x = f(y)", ["exercise"], [], 5),
    ],
)
def test_cells_pair_by_half_their_words_or_by_fewer_if_more_is_alike(
    opening, old_tags, new_tags, enough
):
    def pairs(shared):
        old = cell(fifty_words(opening, shared, "old"), *old_tags)
        new = cell(fifty_words(opening, shared, "new"), *new_tags)
        return align([old], [new])

    assert pairs(enough) == {0: 0}
    assert pairs(enough - 1) == {}


@pytest.mark.parametrize(
    ("old", "new", "tags", "paired"),
    [
        ("a b c d e", "e d c b a", [], False),
        ('check("01-a", b, c, d, e, f)', 'check("01-b", u, v, w, x, y)', [], False),
        ("f = a(b, c, d)", "g = a(x, y, z)", ["exercise"], True),
        ("f = a(b, c, d, e, h)", "g = a(v, w, x, y, z)", ["exercise"], False),
        ("# a\nf = b(c, d, e, h)", "# u\nf = v(w, x, y, z)", ["exercise"], True),
        ("# a\nf = b(c, d, e, h)", "# u\ng = v(w, x, y, z)", ["exercise"], False),
        ("a", "b", ["settings"], True),
    ],
)
def test_the_order_of_words_and_the_names_of_exercises_count(old, new, tags, paired):
    assert bool(align([cell(old, *tags)], [cell(new, *tags)])) == paired


def test_a_long_cell_is_known_by_its_commonest_words_too():
    assert align(cells("old" + " x" * 200), cells("new" + " x" * 200)) == {0: 0}


def test_an_id_pairs_cells_of_one_type_only_where_ids_mean_something():
    assert align(cells("a"), cells("b"), by_id=True) == {0: 0}
    assert align(cells("a"), cells("b")) == {}
    assert align(cells("a"), [v4.new_markdown_cell("a", id="cell-0")], by_id=True) == {}


def test_different_ids_say_nothing():
    assert align([cell("a", id="one")], [cell("b", id="two")], by_id=True) == {}


def test_an_unchanged_cell_wins_over_a_changed_one_that_has_its_id():
    assert align(cells("a"), cells("a b", "a"), by_id=True) == {0: 1}


def test_the_most_alike_are_paired_and_each_cell_only_once():
    assert align(cells("a b c d"), cells("a b x y", "a b c y", "a b y z")) == {0: 1}
    assert align(cells("a b x y", "a b c y", "a b y z"), cells("a b c d")) == {1: 0}


def test_a_cell_that_moved_past_others_has_no_counterpart_unless_it_is_favoured():
    old = cells("a", "b", "c")
    new = cells("b", "c", "a")
    assert align(old, new) == {1: 0, 2: 1}
    assert align(old, new, favour=[0]) == {0: 2}


def test_of_the_favoured_cells_an_exercise_chooses_first():
    old = [cell("a b c d"), cell("w x y z", "exercise")]
    new = [cell("f = w(x, y)"), cell("a b c d")]
    assert align(old, new, favour=[0, 1]) == {1: 0}


@pytest.mark.parametrize(
    ("mine", "new", "merged"),
    [
        ("a B c", "a b C", "a B C"),
        ("x a b c y", "A b C", "x A b C y"),
        ("a x b c", "A b c", "A x b c"),
        ("a c", "n a b c", "n a c"),
        ("a x b c", "A1 A2 b c", "A1 A2 x b c"),
        ("a b x c", "n a c", "n a x c"),
        ("a x b c", "a n b c", "a x n b c"),
        ("x a b c", "n a b c", "x n a b c"),
        ("a b c x", "a b c n", "a b c n x"),
        ("A B c", "n a b c", "n A B c"),
        ("x y a b C", "n a b c", "x y n a b C"),
        ("a B C", "a b", None),
        ("a B c", "a b2 c", None),
        ("A B c", "a n b c", None),
    ],
)
def test_lines_merge_unless_both_changed_them(mine, new, merged):
    result = merge_lines(*(text.replace(" ", "\n") for text in ("a b c", mine, new)))
    assert result == (merged and merged.replace(" ", "\n"))


def test_a_line_typed_among_unchanged_lines_stays_between_them():
    assert merge_lines("a\nb\nc\nd", "a\nx\nb\nc\nd", "a\nb\nc\nD") == "a\nx\nb\nc\nD"


def test_lines_merge_in_a_long_cell_whose_lines_repeat():
    middle = "\nx" * 200
    merged = merge_lines(f"a{middle}\nz", f"a{middle[:-2]}\nmine\nz", f"A{middle}\nZ")
    assert merged == f"A{middle[:-2]}\nmine\nZ"
