import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from course_utils.data.photos.permissions import safe_mode
from tests.data.stand_ins import put

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")


@pytest.fixture
def root():
    """Two photos that anyone can read. tmp_path itself is private."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = put(Path(name), "a/1.png b/deep/2.png")
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755 if path.is_dir() else 0o644)
        yield folder


def mode_for(root, photos="a/1.png b/deep/2.png", *, mode=0o666, same_group=True):
    """What is left of the `mode` of a file that is made from `photos`."""
    group = (root / "a").stat().st_gid + (0 if same_group else 1)
    file = SimpleNamespace(stat=lambda: SimpleNamespace(st_mode=0o100000 | mode, st_gid=group))
    return safe_mode(file, [str(root / name) for name in photos.split()])


@pytest.mark.parametrize(
    ("place", "mode", "kept"),
    [
        ("a/1.png", 0o444, 0o666),
        ("a/1.png", 0o640, 0o660),
        ("a/1.png", 0o604, 0o600),  # The group is shut out by name.
        ("b/deep/2.png", 0o633, 0o600),
        ("b/deep", 0o711, 0o666),
        ("b/deep", 0o754, 0o660),
        ("b", 0o766, 0o600),
    ],
)
def test_whoever_cannot_read_one_photo_or_enter_one_folder_is_shut_out(root, place, mode, kept):
    (root / place).chmod(mode)
    assert mode_for(root) == kept


def test_no_permission_is_added(root):
    assert mode_for(root, mode=0o400) == 0o400


def test_another_group_may_read_only_what_everyone_may(root):
    assert mode_for(root, same_group=False) == 0o666
    (root / "a/1.png").chmod(0o640)
    assert mode_for(root, same_group=False) == 0o600


@pytest.mark.parametrize(
    ("link", "target", "photo"),
    [("a/link.png", "b/deep/2.png", "a/link.png"), ("a/link", "b/deep", "a/link/2.png")],
)
def test_a_link_is_as_private_as_the_place_that_it_leads_to(root, link, target, photo):
    (root / link).symlink_to(root / target)
    (root / "b").chmod(0o700)
    assert mode_for(root, photo) == 0o600
