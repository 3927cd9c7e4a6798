import io
import sys
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

from course_utils.display import progress


def test_in_a_notebook_the_bar_is_redrawn_five_times_a_second_and_then_goes(monkeypatch):
    shown = []

    def show(data, raw, display_id=True):
        assert raw and display_id
        shown.append(data["text/plain"])
        return SimpleNamespace(update=show)

    notebook = SimpleNamespace(get_ipython=object, display=SimpleNamespace(display=show))
    monkeypatch.setitem(sys.modules, "IPython", notebook)
    clock = SimpleNamespace(monotonic=iter([50, 50, 50.19, 50.21, 52]).__next__)
    monkeypatch.setattr(import_module("course_utils.display.progress"), "time", clock)
    assert list(progress("abcd", "Work")) == list("abcd")
    first, *bars, last = shown
    assert all(bar.startswith("Work:") for bar in bars)
    assert first == last == "" and all(len(bar) == 80 for bar in bars)
    assert [bar.rpartition("| ")[2][:10] for bar in bars] == [
        "0/4 [00:00",
        "2/4 [00:00",
        "3/4 [00:02",
    ]


def test_in_a_script_with_no_terminal_it_prints_nothing(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert list(progress(range(3))) == [0, 1, 2] and capsys.readouterr() == ("", "")


def test_in_a_terminal_the_bar_is_drawn_and_then_rubbed_out(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: None))
    assert list(progress("ab")) == ["a", "b"]
    assert "Training" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()


def test_the_bar_also_goes_when_the_loop_is_left_early(monkeypatch):
    notebook = mock.Mock()
    monkeypatch.setitem(sys.modules, "IPython", notebook)
    items = progress("ab")
    next(items)
    items.close()
    slot = notebook.display.display.return_value
    slot.update.assert_called_with({"text/plain": ""}, raw=True)
