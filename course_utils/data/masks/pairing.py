"""Match each image with its mask by name, and never by position."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from course_utils.data.filenames import first_few, plain_name, printable
from course_utils.data.listing import split_role
from course_utils.data.masks.layout import Part

_ROLES = "masks?|seg|segmentation|labels?|gt|images?|imgs?"
_ROLE = re.compile(rf"^({_ROLES})[-_. ]|[-_. ]({_ROLES})$")
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.")
NAMES_TRIED = 50  # Enough to show what has been added to the names.

Pair = tuple[Path, Path]
Keys = tuple[list[str], list[str]]  # For each image, and for each mask. Partners have the same key.


class Pairing(NamedTuple):
    pairs: list[Pair]
    left_out: dict[str, list[str]]


def _stem(name: str) -> str:
    return plain_name(Path(name).stem).casefold()


def _subfolder(name: str) -> str:
    folders = name.split("/")[:-1]
    return "/".join(_ROLE.sub("", plain_name(folder).casefold()) for folder in folders)


def _without_addition(longer: list[str], shorter: list[str]) -> list[str]:
    """`longer` without the prefix and suffix that most often turn one of `shorter` into them."""
    known = set(shorter)
    votes: Counter[tuple[str, str]] = Counter()
    for stem in longer[:: 1 + len(longer) // NAMES_TRIED]:
        # A number is never cut, or 10 would be 1 with a suffix.
        cuts = [0, *(piece.end() for piece in re.finditer(r"\d+|.", stem))]
        for start in cuts:
            ends = [end for end in cuts if stem[start:end] in known]
            votes.update((stem[:start], stem[end:]) for end in ends)
    if not votes:
        return longer
    prefix, suffix = max(votes, key=votes.__getitem__)
    pattern = re.compile(rf"^{re.escape(prefix)}(.+){re.escape(suffix)}$")
    return [pattern.sub(r"\1", stem) for stem in longer]


def _middles(stems: list[str]) -> tuple[list[str], str]:
    """Each stem without the words that all begin and end with, and then those words."""
    tokens = [_TOKEN.findall(stem) for stem in stems]
    prefix = os.path.commonprefix(tokens)
    backwards = [words[len(prefix) :][::-1] for words in tokens]
    suffix = os.path.commonprefix(backwards)
    middles = ["".join(words[len(suffix) :][::-1]) for words in backwards]
    without_zeros = [re.sub(r"(?<!\d)0+(?=\d)", "", middle) for middle in middles]
    return without_zeros, "".join([*prefix, " ", *suffix[::-1]])


def _name_other_things(first: str, second: str) -> bool:
    """Whether these differ as `day1` and `day2` do, or `train` and `test`."""
    numbers = [re.findall(r"\d+", text) for text in (first, second)]
    roles = [split_role(text) for text in (first, second)]
    return any(one and other and one != other for one, other in (numbers, roles))


def _ways_to_match(images: list[str], masks: list[str]) -> Iterator[Keys]:
    """Keys for these stems, if one name is the other with something added. The plainest first."""
    yield images, masks
    yield images, _without_addition(masks, images)  # 7 and 7_mask
    yield _without_addition(images, masks), masks  # 7_rgb and 7
    yield [_ROLE.sub("", stem) for stem in images], [_ROLE.sub("", stem) for stem in masks]


def _in_folders(stems: Keys, part: Part) -> Keys:
    """`stems` with their subfolders in front, unless the images or the masks have none."""
    image_folders = [_subfolder(name) for name in part.images.names]
    mask_folders = [_subfolder(name) for name in part.masks.names]
    if not (any(image_folders) and any(mask_folders)):
        return stems
    images = [f"{folder}/{stem}" for folder, stem in zip(image_folders, stems[0], strict=True)]
    masks = [f"{folder}/{stem}" for folder, stem in zip(mask_folders, stems[1], strict=True)]
    return images, masks


def _matches(keys: Keys) -> int:
    return len(set(keys[0]) & set(keys[1]))


def _keys(part: Part) -> Keys:
    """The keys under the way of naming that makes the most pairs."""
    images = [_stem(name) for name in part.images.names]
    masks = [_stem(name) for name in part.masks.names]
    ways = (_in_folders(stems, part) for stems in _ways_to_match(images, masks))
    best = max(ways, key=_matches)
    if _matches(best):
        return best
    # The last resort, as it could also pair a_7 with b_7: names such as frame_7 and truth_007.
    image_middles, around_images = _middles(images)
    mask_middles, around_masks = _middles(masks)
    if _name_other_things(around_images, around_masks):
        return best
    return _in_folders((image_middles, mask_middles), part)


def _by_key(keys: list[str], names: list[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for key, name in zip(keys, names, strict=True):
        found[key].append(name)
    return found


def _is_a_further_mask(name: str, paired: set[str]) -> bool:
    """Whether `name` is as `7_mask_2`, where `7_mask` or `7` is among the `paired` stems."""
    stem = _stem(name)
    return any(stem[: gap.start()] in paired for gap in re.finditer(r"[\W_]", stem))


def _is_held_out(name: str) -> bool:
    return split_role(name.partition("/")[0], alone=True) in ("val", "test")


def _counted(names_by_fault: dict[str, list[str]]) -> str:
    faults = [(what, names) for what, names in names_by_fault.items() if names]
    return "; ".join(f"{what}: {len(names):,} ({first_few(names)})" for what, names in faults)


def pair_up(part: Part, skip_missing: bool) -> Pairing:
    """`7.jpg` goes with `7.png`, or with `7_mask.png`, or whatever the masks' names add."""
    image_keys, mask_keys = _keys(part)
    images = _by_key(image_keys, part.images.names)
    masks = _by_key(mask_keys, part.masks.names)
    paired = [(images[key][0], masks[key][0]) for key in images if key in masks]

    # A test folder with no masks at all is usual, in a contest's data for example.
    labelled = {image.partition("/")[0] for image, _ in paired}
    alone = [images[key][0] for key in images if key not in masks]
    held_out = [name for name in alone if _is_held_out(name)]
    unlabelled = {name for name in held_out if name.partition("/")[0] not in labelled}
    spare = [masks[key][0] for key in masks if key not in images]
    missing = {
        "images with no mask": [name for name in alone if name not in unlabelled],
        "masks with no image": spare,
    }
    stems = {_stem(name) for pair in paired for name in pair}
    shared = [names for names in (*images.values(), *masks.values()) if len(names) > 1]
    clashes = {
        "files that claim one name": [name for names in shared for name in names],
        "further masks of one image": [name for name in spare if _is_a_further_mask(name, stems)],
    }

    folders = printable(f"{part.images.folder} and {part.masks.folder}")
    if not paired or any(clashes.values()):
        cause = _counted({**missing, **clashes}) or "There are no images"
        raise ValueError(f"{folders} do not pair up by name. {cause}.")
    if any(missing.values()) and not skip_missing:
        raise ValueError(
            f"{folders} do not pair up by name. {_counted(missing)}. "
            "To go on without those, pass skip_missing=True."
        )
    pairs = [(part.images.folder / image, part.masks.folder / mask) for image, mask in paired]
    return Pairing(pairs, {**missing, "held-out images, with no masks": sorted(unlabelled)})
