"""Put every photo on one side of the split, so that nothing that is held out is trained on."""

import os
from collections.abc import Iterable

from course_utils.data.filenames import plain_name, printable
from course_utils.data.listing import split_role, split_roles
from course_utils.data.photos.found import Found
from course_utils.data.splits import (
    equal_rows,
    find_copies,
    find_groups,
    group_key,
    is_held_out,
    listed_test_names,
    split_key,
)

ROLES_IN_ORDER = ["train", "val", "test", None]  # What two splits share stays in the earlier.


def group_by_pattern(found: Found, groups: str) -> None:
    """Take each entry's group from its path, with the first brackets of a regular expression."""
    names = [entry.name for entry in found.entries]
    group_names = find_groups(names, groups, "a column of the CSV, or a regular expression")
    for entry, group in zip(found.entries, group_names, strict=True):
        entry.group = group


def _make_split(found: Found) -> None:
    entries = found.entries
    listed = listed_test_names(found.folder)
    if entries[0].group is not None:
        held_out = [is_held_out(group_key(plain_name(entry.group or ""))) for entry in entries]
        found.split_from = "made here: about a fifth of the groups are held out, by their names"
    elif listed is not None:
        held_out = [entry.name in listed for entry in entries]
        found.split_from = "the course's own list"
    else:
        paths = (os.path.join(found.folder, entry.name) for entry in entries)
        held_out = [is_held_out(split_key(path)) for path in paths]
        found.split_from = "made here: about a fifth of the photos are held out, by their content"
    for entry, is_test in zip(entries, held_out, strict=True):
        entry.split = "test" if is_test else "train"
    found.roles = {"train": "train", "test": "test"}
    found.has_own_split = False


def settle_splits(found: Found, asked: str | None) -> None:
    """Keep the user's splits if one of them is held out or `asked` for. If not, make a split."""
    names = list(dict.fromkeys(entry.split for entry in found.entries))
    roles = split_roles(names)
    used_for = set(roles.values())
    # Folders such as 2023 and 2024 are one pool, once `classes` has said that they are not classes.
    is_nameless = used_for == {None} and (len(names) == 1 or bool(found.class_folders))
    is_asked_for = asked in names and asked != "train"
    if (is_nameless or used_for == {"train"}) and not is_asked_for:
        _make_split(found)
        return
    in_order = sorted(names, key=lambda name: (ROLES_IN_ORDER.index(roles[name]), name))
    found.roles = {name: roles[name] for name in in_order}
    guessed = [f"{name} as {roles[name]}" for name in names if roles[name] != split_role(name)]
    found.notes["splits whose names do not say what they are for"] = guessed
    uses = [
        name if roles[name] in (name, None) else f"{name} as {roles[name]}" for name in in_order
    ]
    found.split_from += f" ({', '.join(uses)})"


def _strays(found: Found, sets: Iterable[list[int]], what: str) -> dict[int, str]:
    """Of each set of rows that must lie on one side, those that are not on the earliest."""
    place = {name: number for number, name in enumerate(found.roles)}
    side = {name: role or name for name, role in found.roles.items()}
    reasons = {}
    for rows in sets:
        first = min((found.entries[row].split for row in rows), key=lambda name: place[name])
        for row in rows:
            if side[found.entries[row].split] != side[first]:
                reasons[row] = f"{what} in {printable(first)}"
    return reasons


def leave_out_leaks(found: Found) -> list[list[str]]:
    """Drop what lies on two sides, and pictures with two labels. Return all sets of copies."""
    entries = found.entries
    copies = find_copies([os.path.join(found.folder, entry.name) for entry in entries])
    reasons: dict[int, str] = {}
    if entries[0].group is not None:
        groups = equal_rows(range(len(entries)), lambda row: entries[row].group)
        reasons |= _strays(found, groups, "held-out photos whose group is also")
    reasons |= _strays(found, copies, "held-out copies of a photo")
    for rows in copies:
        if len({entries[row].label for row in rows}) > 1:
            reasons |= dict.fromkeys(rows, "copies of one picture under two labels")
    found.leave_out(reasons)
    return [[entries[row].name for row in rows] for rows in copies]
