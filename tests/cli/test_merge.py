"""The merge's rules, on notebooks of a few cells."""

import nbformat
import pytest
from nbformat import v4

from course_utils.cli.update.merge import merge


def cells(*sources, tags=()):
    return [
        v4.new_code_cell(source, id=f"cell-{n}", metadata={"tags": list(tags)})
        for n, source in enumerate(sources)
    ]


def with_added(original, at, *sources):
    return [*original[:at], *map(v4.new_code_cell, sources), *original[at:]]


def shown(result):
    """Each cell's text, with a mark for a note, a raw cell, and one that may fail."""
    merged, notes = result
    assert len({cell["id"] for cell in merged}) == len(merged)
    texts = []
    for cell in merged:
        tags = cell["metadata"].get("tags", [])
        mark = {"raw": "raw: ", "code": "", "markdown": ""}[cell["cell_type"]]
        mark += "may fail: " if "raises-exception" in tags else ""
        texts.append("note" if "update-note" in tags else mark + cell["source"])
    assert texts.count("note") == notes
    return texts


def test_an_added_cell_stays_in_its_place_and_an_empty_one_goes():
    original = cells("a = 1", "b = 2")
    mine = with_added(with_added(original, 1, "mine()", " "), 0, "top()")
    new = cells("new()", "a = 1", "other()", "b = 2")
    assert shown(merge(original, mine, new)) == [
        "top()",
        "new()",
        "a = 1",
        "mine()",
        "other()",
        "b = 2",
    ]


def test_an_added_cell_follows_a_definition_that_moved_down():
    original = cells("a = 1", "one()", "two()")
    new = cells("one()", "two()", "a = 1", "three()")
    result = merge(original, with_added(original, 1, "print(a)"), new)
    assert shown(result) == ["one()", "two()", "a = 1", "print(a)", "three()"]


def test_it_never_passes_the_learners_next_cell():
    original = cells("a = 1", "one(x, y, z)", "two()")
    mine = with_added(cells("a = 1", "one(x, y, z)  # mine", "two()"), 1, "print(a)")
    result = merge(original, mine, cells("one(x, y, z)", "two()", "a = 1"))
    assert shown(result) == ["note", "may fail: print(a)", "one(x, y, z)  # mine", "two()", "a = 1"]


def test_a_definition_that_the_course_dropped_is_brought_along_with_what_it_needs():
    old = "import json\nimport os\nrows = []\nfor n in range(3):\n    rows.append(json.dumps(n))"
    original = cells(old, "done()")
    result = merge(original, with_added(original, 1, "len(rows)"), cells("done()"))
    brought = "may fail: " + old.replace("import os\n", "")
    assert shown(result) == ["note", brought, "may fail: len(rows)", "done()"]


def test_the_learners_own_names_need_no_note():
    original = cells("a = 1")
    result = merge(original, with_added(original, 1, "later(a)"), cells("new()", "a = 1"))
    assert shown(result) == ["new()", "a = 1", "later(a)"]


def test_a_changed_cell_that_was_removed_still_runs_if_it_harms_nothing():
    original = cells("import os\nshow(a, b, c)", "import os\ndone()")
    mine = cells("import os\nshow(a, b, c, d)", "import os\ndone()")
    new = cells("x = 1\nimport os\ny = 2\nz = 3\nw = 4")
    assert "import os\nshow(a, b, c, d)" in shown(merge(original, mine, new))


@pytest.mark.parametrize(
    ("role", "expected"),
    [("exercise", ["note", "x = 2"]), ("settings", ["x = 3", "note", "x = 2"])],
)
def test_an_answer_or_a_setting_stays_in_force_when_both_changed_it(role, expected):
    original, mine, new = (cells(f"x = {n}", tags=[role]) for n in (1, 2, 3))
    assert shown(merge(original, mine, new)) == expected


def test_the_same_change_by_both_needs_no_note_and_old_notes_are_not_counted():
    original, mine, new = cells("x = 1"), cells("x = 2"), cells("x = 2")
    assert shown(merge(original, mine, new)) == ["x = 2"]
    mine.append(v4.new_markdown_cell("an old note", metadata={"tags": ["update-note"]}))
    assert merge(original, mine, new)[1] == 0


@pytest.mark.parametrize(
    ("typed", "merges"),
    [("print(kept)", True), ("print(os)", True), ("print(gone)", False), ("  oops", False)],
)
def test_lines_are_merged_only_if_the_result_can_run(typed, merges):
    body = "kept = make(a, b, c, d, e, f)"
    original = cells("import os", f"gone = 1\n{body}")
    mine = cells("import os", f"gone = 1\n{body}\n{typed}")
    texts = shown(merge(original, mine, cells(f"fresh = 1\n{body}")))
    assert any(text.endswith(f"fresh = 1\n{body}\n{typed}") for text in texts) == merges
    assert any(text.endswith(typed) for text in texts)


def test_a_cell_that_the_learner_rewrote_whole_replaces_its_original():
    assert shown(merge(cells("a()"), cells("b()"), cells("new()", "a()"))) == ["new()", "b()"]


def test_a_setting_carries_over_however_much_its_cell_has_grown():
    more = "".join(f"\nCHOICE_{number} = {number}" for number in range(40))
    original = cells("PHOTOS = None", tags=["settings"])
    mine = cells("PHOTOS = 'pets'", tags=["settings"])
    new = cells("PHOTOS = None" + more, tags=["settings"])
    assert shown(merge(original, mine, new)) == ["note", "PHOTOS = 'pets'" + more]


def test_a_note_names_what_is_missing_and_says_whether_it_was_brought():
    original = cells("b = 1\na = 2\nc = 3", "done()")
    mine = with_added(original, 1, "print(b, a)")
    brought, _ = merge(original, mine, cells("done()"))
    assert "`a`, `b`, which the lesson no longer defines here. The next" in brought[0]["source"]
    nbformat.validate(nbformat.from_dict({**v4.new_notebook(), "cells": brought}))

    original = cells("c = 3\na = c", "done()")
    mine = with_added(original, 1, "print(a)")
    lost, _ = merge(original, mine, cells("done()", "c = other(w, x, y, z)"))
    assert "uses `a`, which the lesson no longer defines here, so it may fail" in lost[0]["source"]


def test_a_cell_that_may_fail_keeps_its_own_tags_and_metadata():
    original = cells("a = 1")
    added = v4.new_code_cell("print(a)", metadata={"tags": ["mine"], "scrolled": True})
    merged, _ = merge(original, [*original, added], cells("done()"))
    assert merged[2]["metadata"] == {"tags": ["mine", "raises-exception"], "scrolled": True}


def test_a_changed_cell_takes_the_new_id_and_tags_and_keeps_the_rest():
    original = cells("show(a)", tags=["old"])
    mine = cells("show(a, b)", tags=["old"])
    mine[0].metadata.scrolled = True
    mine[0].execution_count = 7
    (_, cell), _ = merge(original, mine, cells("new()", "show(a)", tags=["new"]))
    assert (cell["id"], cell["execution_count"]) == ("cell-1", 7)
    assert cell["metadata"] == {"tags": ["new"], "scrolled": True}


def test_an_added_cell_does_not_keep_an_id_that_the_new_lesson_uses():
    result = merge(cells("a()"), cells("a()", "mine()"), cells("a()", "new()"))
    assert shown(result) == ["a()", "mine()", "new()"]


def test_a_deleted_cell_comes_back_and_an_added_one_stays_after_the_last_that_is_left():
    original = cells("one()", "two()", "three()", "four()")
    mine = [original[0], original[2], v4.new_code_cell("mine()"), original[3]]
    result = merge(original, mine, cells("one()", "two()", "four()"))
    assert shown(result) == ["one()", "two()", "mine()", "four()"]


def test_a_name_that_was_only_defined_further_down_is_not_waited_for():
    original = cells("one()", "a = 1")
    result = merge(original, with_added(original, 1, "print(a)"), original)
    assert shown(result) == ["one()", "print(a)", "a = 1"]


def test_added_cells_keep_their_order_when_the_first_has_to_move_down():
    original = cells("a = 1", "one()", "two()")
    mine = with_added(original, 1, "print(a)", "mine()")
    result = merge(original, mine, cells("one()", "two()", "a = 1"))
    assert shown(result) == ["one()", "two()", "a = 1", "print(a)", "mine()"]


def test_an_added_cell_may_move_down_below_an_earlier_piece_of_work():
    original = cells("top(x, y)", "a = 1", "one()", "two()")
    mine = with_added(cells("top(x, y, z)", "a = 1", "one()", "two()"), 2, "print(a)")
    result = merge(original, mine, cells("top(x, y)", "one()", "two()", "a = 1"))
    assert shown(result) == ["top(x, y, z)", "one()", "two()", "a = 1", "print(a)"]


def test_a_changed_cell_follows_its_counterpart_past_cells_that_did_not_change():
    original = cells("show(a)", "one()", "two()")
    mine = cells("show(b)", "one()", "two()")
    result = merge(original, mine, cells("one()", "two()", "show(a)"))
    assert shown(result) == ["one()", "two()", "show(b)"]


@pytest.mark.parametrize(
    ("changed", "kept"),
    [("show(a, c)", "show(a, c)"), ("show(a, c)\nx = 2", "raw: show(a, c)\nx = 2")],
)
def test_a_changed_cell_that_was_removed_runs_unless_it_overwrites_a_name(changed, kept):
    result = merge(cells("show(a, b)"), cells(changed), cells("x = 1"))
    assert shown(result) == ["note", kept, "x = 1"]
    assert ("does not run" in result[0][0]["source"]) == kept.startswith("raw")


def test_an_answer_to_a_rewritten_exercise_is_shown_under_the_new_blank():
    original, mine, new = (cells(f"x = {text}", tags=["exercise"]) for text in ("...", 1, "[...]"))
    (note, _), _ = merge(original, mine, new)
    assert note["source"].endswith("The new cell is:\n\n```python\nx = [...]\n```")


def test_an_answer_is_merged_even_if_a_name_that_it_uses_has_gone():
    first = cells("gone = 1")
    original, mine, new = (
        v4.new_code_cell(source, id="answer", metadata={"tags": ["exercise"]})
        for source in ("x = ...\nshow(x)", "x = gone\nshow(x)", "x = ...\nshow(x, 2)")
    )
    texts = shown(merge([*first, original], [*first, mine], [new]))
    assert texts == ["note", "note", "may fail: gone = 1", "may fail: x = gone\nshow(x, 2)"]


def test_any_other_cell_is_then_kept_beside_the_courses_own():
    original = cells("gone = 1", "one(a, b)\ntwo(c)")
    mine = cells("gone = 1", "one(a, gone)\ntwo(c)")
    texts = shown(merge(original, mine, cells("one(a, b)\ntwo(d)")))
    assert texts[0] == "one(a, b)\ntwo(d)"
    assert texts[-1] == "may fail: one(a, gone)\ntwo(c)"


def test_a_merged_cell_may_use_a_name_that_the_course_moved_to_an_earlier_cell():
    original = cells("a = 1\none(b, c, d)\ntwo(e)")
    mine = cells("a = 1\none(b, c, d)\ntwo(a)")
    result = merge(original, mine, cells("a = 1", "one(b, c, d)\ntwo(e)"))
    assert shown(result) == ["a = 1", "note", "one(b, c, d)\ntwo(a)"]


def test_prose_is_merged_though_it_is_not_code():
    original, mine, new = (
        [v4.new_markdown_cell(text, id="prose")]
        for text in ("It is (so.\nOld end", "It is (so, I see.\nOld end", "It is (so.\nNew end")
    )
    assert shown(merge(original, mine, new)) == ["note", "It is (so, I see.\nNew end"]


@pytest.mark.parametrize(
    ("dropped", "tags"),
    [("import gone", []), ("import gone", ["exercise"]), ("gone = 1", ["exercise"])],
)
def test_what_the_course_dropped_from_the_merged_cell_itself_is_brought_too(dropped, tags):
    body = "x = make(a, b, c)"
    original = cells(f"{dropped}\n{body}", tags=tags)
    mine = cells(f"{dropped}\n{body}\nprint(gone)", tags=tags)
    texts = shown(merge(original, mine, cells(body, tags=tags)))
    assert texts == ["note", "note", f"may fail: {dropped}", f"may fail: {body}\nprint(gone)"]


def test_a_merged_function_may_use_one_that_follows_it_in_its_cell():
    old = "def f():\n    return g()\ndef g():\n    return 1"
    result = merge(cells(old), cells(f"{old}\nmine()"), cells(f"new()\n{old}"))
    assert shown(result) == ["note", f"new()\n{old}\nmine()"]
