from unittest.mock import Mock, call

import psutil

from course_utils.workers.processes import kill_tree


def test_a_process_is_frozen_and_then_killed_after_all_of_its_descendants(monkeypatch):
    tree = Mock()
    tree.parent.children.return_value = [tree.gone, tree.child]
    tree.gone.kill.side_effect = psutil.NoSuchProcess(8)
    monkeypatch.setattr(psutil, "Process", {7: tree.parent}.get)
    kill_tree(7)
    assert tree.mock_calls == [
        call.parent.suspend(),
        call.parent.children(recursive=True),
        call.gone.kill(),
        call.child.kill(),
        call.parent.kill(),
    ]


def test_one_that_has_ended_already_is_no_error(monkeypatch):
    monkeypatch.setattr(psutil, "Process", Mock(side_effect=psutil.NoSuchProcess(7)))
    kill_tree(7)
