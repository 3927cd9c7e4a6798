import runpy
import sys
from types import SimpleNamespace

import pytest

from course_utils.workers import script

ASK = "found = script.lacks_a_guard()"


@pytest.mark.parametrize(
    ("code", "lacks"),
    [
        (ASK, True),
        (f"if __name__ == '__main__':\n    pass\n{ASK}", True),
        (f"if 1 != 2:\n    pass\n{ASK}\nif 1:\n    pass", True),
        (f"def main():\n    global found\n    {ASK}\nmain()", True),
        (f"if __name__ == '__main__':\n    {ASK}", False),
        (
            f"def main():\n    global found\n    {ASK}\nif __name__ == '__main__':\n    main()",
            False,
        ),
        (f"if __name__ != '__main__':\n    raise SystemExit\n{ASK}", False),
        (f"if True: {ASK}", False),
        (f"del __file__\n{ASK}", False),
        (f"__file__ = 'gone.py'\n{ASK}", False),
    ],
)
def test_a_missing_guard_is_reported_only_where_it_is_sure(tmp_path, code, lacks):
    (tmp_path / "train.py").write_text(code)
    names = runpy.run_path(str(tmp_path / "train.py"), {"script": script}, "__main__")
    assert names["found"] is lacks


@pytest.mark.parametrize(
    ("main", "imported"),
    [
        (SimpleNamespace(__file__="train.py", __spec__=None), True),
        (SimpleNamespace(__file__="a/train.py", __spec__=SimpleNamespace(name="a.train")), True),
        (
            SimpleNamespace(__file__="a/__main__.py", __spec__=SimpleNamespace(name="a.__main__")),
            False,
        ),
        (SimpleNamespace(__file__="<stdin>"), False),
        (SimpleNamespace(), False),
    ],
)
def test_workers_import_a_script_and_not_a_notebook_or_a_package(monkeypatch, main, imported):
    monkeypatch.setitem(sys.modules, "__main__", main)
    assert script.workers_import_it() is imported
    with script.hidden():
        assert not script.workers_import_it()
    assert sys.modules["__main__"] is main


def test_a_script_that_is_not_running_needs_no_guard(monkeypatch, tmp_path):
    (tmp_path / "train.py").write_text(ASK)
    monkeypatch.setitem(
        sys.modules, "__main__", SimpleNamespace(__file__=str(tmp_path / "train.py"))
    )
    assert not script.lacks_a_guard()
