"""Writing in a learner's folder loses nothing, whatever goes wrong."""

import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from course_utils.study.files import create, keep_copy, write_whole

on_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_is_created_once(tmp_path):
    assert create(tmp_path / "a", b"first") is True
    assert create(tmp_path / "a", b"second") is False
    assert contents(tmp_path) == {"a": b"first"}


@on_posix
def test_nothing_is_written_through_a_dead_link(tmp_path):
    (tmp_path / "a").symlink_to("gone")
    assert not create(tmp_path / "a", b"text")
    assert not (tmp_path / "gone").exists()


def test_a_write_that_fails_leaves_no_half_file(tmp_path):
    with pytest.raises(TypeError):
        create(tmp_path / "a", "not bytes")
    assert contents(tmp_path) == {}


def test_an_interrupted_rewrite_leaves_the_old_content_and_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "a", b"new")
    assert contents(tmp_path) == {"a": b"old"}


def test_what_a_killed_process_left_is_not_taken_for_the_new_content(tmp_path):
    (tmp_path / f".a.{os.getpid()}").write_bytes(b"stale")
    write_whole(tmp_path / "a", b"new")
    assert contents(tmp_path) == {"a": b"new"}


@on_posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_rewritten_file_stays_linked(tmp_path, link):
    (tmp_path / "real").write_bytes(b"old")
    link(tmp_path / "real", tmp_path / "link")
    write_whole(tmp_path / "link", b"new")
    assert contents(tmp_path) == {"real": b"new", "link": b"new"}


@on_posix
def test_new_content_is_private_until_it_has_the_old_files_permissions(tmp_path, monkeypatch):
    (tmp_path / "a").touch()
    monkeypatch.setattr(shutil, "copymode", lambda source, target: None)
    write_whole(tmp_path / "a", b"new")
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_copies_are_numbered_from_one_beside_the_file_or_in_a_new_folder(tmp_path):
    path = tmp_path / "a.md"
    path.write_bytes(b"text")
    assert keep_copy(path, "old") == tmp_path / "a.old-1.md"
    assert keep_copy(path, "old") == tmp_path / "a.old-2.md"
    keep_copy(path, "old", into=tmp_path / "x/y")
    assert contents(tmp_path / "x/y") == {"a.old-1.md": b"text"}


@on_posix
def test_a_rewritten_file_keeps_its_permissions_and_a_new_one_has_the_usual(tmp_path):
    (tmp_path / "usual").touch()
    (tmp_path / "old").touch(0o640)
    for name in ("old", "new"):
        write_whole(tmp_path / name, b"text")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"usual": modes["usual"], "new": modes["usual"], "old": 0o640}
