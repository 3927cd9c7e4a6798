"""Which names a cell's code defines, and which it needs from earlier cells."""

import pytest
from nbformat import v4

from course_utils.cli.update import names


@pytest.mark.parametrize(
    ("code", "defined", "needed"),
    [
        ("x = x + y", "x", "xy"),
        ("x += 1", "x", "x"),
        ("import a.b as c\nc.d(e)", "c", "e"),
        ("def f(a):\n    return f(a, b)", "f", "b"),
        ("for i in r:\n    [j for j in i]", "i", "r"),
        ("%matplotlib inline\nx = 1", "x", ""),
        ("x = 1\ny = x\nz = w", "xyz", "w"),
        ("y = x\nx = 1", "xy", "x"),
        ("def f():\n    def g():\n        return h", "f", "h"),
        ("x = (", "", ""),
    ],
)
def test_what_a_cell_defines_and_needs(code, defined, needed):
    statements = names.statements_in([v4.new_code_cell(code), v4.new_markdown_cell("z = w")])
    assert names.defined_by(statements) - {"j"} == set(defined)  # Python 3.12 inlines j's scope.
    assert names.needed_by(statements) - {"get_ipython"} == set(needed)


@pytest.mark.filterwarnings("error")
def test_a_windows_path_is_valid_code():
    (statement,) = names.parse(r'photos = "C:\My pets"')
    assert statement.defines == {"photos"}


@pytest.mark.parametrize(
    ("code", "rebinds"),
    [("x = 1", True), ("y = x", False), ("import x", False), ("from a import x", False)],
)
def test_any_definition_but_an_import_gives_a_name_another_meaning(code, rebinds):
    (statement,) = names.parse(code)
    assert names.rebinds(statement, {"x"}) == rebinds


@pytest.mark.parametrize(
    ("earlier", "brought"),
    [
        ("x = 1\nx = 2\nother = 3", ["x = 2"]),
        ("x = 1\nx += 2", ["x = 1", "x += 2"]),
        ("a = 1\nb = a\nx = b\na = 2", ["a = 1", "b = a", "x = b"]),
        ("here = 1\nx = here", ["x = here"]),
        ("x = []\nshow(x)", ["x = []"]),
        ("x = []\nwhile len(x) < 2: x.append(1)", ["x = []", "while len(x) < 2:\n    x.append(1)"]),
        ("x = 1\nfor n in 'ab': show(n)", ["x = 1"]),
        ("for n in 'ab': print(n)\nx = print", ["x = print"]),
        ("import taken\nx = taken", ["import taken", "x = taken"]),
        ("taken = 1\nx = taken", None),
    ],
)
def test_only_what_a_missing_name_needs_is_brought(earlier, brought):
    found = names.definitions_of({"x"}, names.parse(earlier), {"here"}, {"taken"})
    assert (found and [statement.text for statement in found]) == brought
