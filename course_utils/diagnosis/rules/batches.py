"""Batches that collate, but that a model or a loop may not take."""

from collections import Counter
from collections.abc import Iterator

from course_utils.diagnosis.evidence import Evidence
from course_utils.diagnosis.parts import Part, Parts, image_layout
from course_utils.diagnosis.report import Finding
from course_utils.diagnosis.rules.phrases import Fault, field
from course_utils.diagnosis.rules.registry import CROP_COUNTS, rule
from course_utils.nested import FieldPath

GREY_OR_RGB = (1, 3)  # Numbers of channels.
FOLD = "If they are crops, fold them into the batch: course_utils.average_crops(model, crops)."
SQUEEZE = "Remove the axis of length 1 from each sample: value.squeeze(0)."


def _first_batch(evidence: Evidence) -> Parts:
    """Nothing while some batches fail, since fixing those may change the others."""
    batches = [collation.batch for collation in evidence.all_collations]
    return batches[0] if batches and all(batches) else {}


def _tensors(evidence: Evidence, axes: int) -> Parts:
    """The first batch's tensors that have this many axes, of which the loader added the first."""
    if not (evidence.setup.batched or evidence.setup.wrapper):
        return {}
    return {
        path: part
        for path, part in _first_batch(evidence).items()
        if part.family == "tensor" and len(part.shape) == axes
    }


def _has_channels_last(batch: Part) -> bool:
    layout = image_layout(batch.shape[1:])
    return layout is not None and layout.channels_last and layout.channels in (1, 3, 4)


def _channels_change(evidence: Evidence, path: FieldPath) -> bool:
    """Whether some batches are RGB, and others greyscale or RGBA."""
    parts = [collation.batch.get(path) for collation in evidence.all_collations]
    counts = {part.shape[1] for part in parts if part and len(part.shape) > 1}
    return 3 in counts and (1 in counts or 4 in counts)


@rule("channels")
def channel_axis(evidence: Evidence) -> Iterator[Finding]:
    """Channels that come last, or change in number between batches, which a convolution refuses.
    Use `v2.ToImage()`."""
    for path, part in _tensors(evidence, 4).items():
        if evidence.roles.get(path) == "image" and _has_channels_last(part):
            message = (
                f"The batch's {field(path)} is {part.text}. Convolutions want channels second."
            )
            fix = "Use v2.ToImage(), or permute(2, 0, 1) on each image."
            yield Finding("channels", "note", message, fix, ("04", "From v1 to v2"))
            return
        if _channels_change(evidence, path):
            message = f"The number of channels in {field(path)} changes from batch to batch."
            yield Finding("channels", "note", message, 'Convert with image.convert("RGB").')
            return


def _stacked_images(evidence: Evidence) -> Fault | None:
    for path, part in _tensors(evidence, 5).items():
        _, views, channels, _, last_axis = part.shape
        if channels in GREY_OR_RGB or last_axis == 3:
            seen = f"{field(path)} is {part.text}: right for video, and not for Conv2d"
            return Fault("note", seen, SQUEEZE if views == 1 else FOLD)
    return None


def _batches_of_one(evidence: Evidence) -> Fault | None:
    """As a tokenizer gives with `return_tensors="pt"`."""
    for path, part in _tensors(evidence, 3).items():
        if part.shape[1] == 1 and part.dtype == "int64" and evidence.roles.get(path) != "boxes":
            seen = f"{field(path)} is {part.text}. Each sample may be a batch of one"
            return Fault("note", seen, SQUEEZE)
    return None


def _listed_crops(evidence: Evidence) -> Fault | None:
    images_in = Counter(path[:-1] for path in _tensors(evidence, 4))
    for path, count in images_in.items():
        holder = _first_batch(evidence)[path]
        if count in CROP_COUNTS and holder.shape == (count,):
            seen = f"{field(path)} is a {holder.text} image batches, as from FiveCrop"
            return Fault("note", seen, f"Stack them with torch.stack. {FOLD}")
    return None


@rule("extra-axis")
def extra_axis(evidence: Evidence) -> Iterator[Finding]:
    """Crops, or a batch of one, inside each sample, which gives the model an axis too many. Fold or
    squeeze it."""
    fault = _stacked_images(evidence) or _batches_of_one(evidence) or _listed_crops(evidence)
    if fault:
        yield Finding("extra-axis", fault.severity, f"The batch's {fault.seen}.", fault.fix)


def _awkward_dtype(part: Part, is_label: bool) -> Fault | None:
    if part.family == "tensor" and part.dtype == "float64":
        seen = "float64, as Python's and NumPy's floats are. Models use float32"
        fix = "Return torch.as_tensor(value, dtype=torch.float32), or call .float() on it."
        return Fault("note", seen, fix)
    if is_label and part.dtype == "text":
        seen = f"a {part.kind} of strings, which has no .to() and suits no loss"
        fix = "If they are class names, return each one's number: classes.index(name)."
        return Fault("note", seen, fix)
    if is_label and part.family == "tensor" and part.dtype in ("int32", "int16", "int8"):
        return Fault("note", f"{part.dtype}. Class labels must be int64", "Call .long().")
    if part.dtype == "uint8" and len(part.shape) == 4 and part.shape[1] in GREY_OR_RGB:
        seen = "uint8, which is quick to copy, but which no model takes"
        return Fault("note", seen, "Make sure that the loop converts it: images.to(device) / 255.")
    return None


@rule("dtype")
def unusual_dtype(evidence: Evidence) -> Iterator[Finding]:
    """float64, uint8 images, or labels that are strings or not int64, which models and losses
    refuse. Convert them."""
    loaded = evidence.all_samples
    for path, part in _first_batch(evidence).items():
        role = evidence.roles.get(path)
        dtypes = {sample.parts[path].dtype for sample in loaded if path in sample.parts}
        if len(dtypes) > 1 or role == "boxes":  # Other rules say more about these.
            continue
        fault = _awkward_dtype(part, is_label=role == "label")
        if fault:
            message = f"The batch's {field(path)} is {fault.seen}."
            yield Finding("dtype", fault.severity, message, fault.fix)
            return


@rule("last-batch")
def last_batch(evidence: Evidence) -> Iterator[Finding]:
    """A last batch of one, on which BatchNorm cannot train, or no batch at all. Set `drop_last` to
    suit."""
    setup = evidence.setup
    length = (
        evidence.epochs.stream_length if setup.stream and not setup.workers else setup.epoch_length
    )
    if not (length and setup.batch_size):
        return
    sizes = f"{length:,} samples in batches of {setup.batch_size}"
    if setup.drop_last and length < setup.batch_size:
        message = f"{sizes}, with drop_last=True, give no batch at all."
        yield Finding("last-batch", "warning", message, "Use a smaller batch, or drop_last=False.")
    elif not setup.drop_last and length % setup.batch_size == 1 and setup.shuffled:
        message = f"{sizes} leave a last batch of one, on which BatchNorm cannot train."
        yield Finding("last-batch", "note", message, "For training, pass drop_last=True.")


def _lost_in(stage: str, before: Parts, after: Parts) -> Finding | None:
    """The first of the user's own containers that this stage turned into something plainer."""
    for path, part in before.items():
        is_container = part.family in ("mapping", "sequence", "other")
        is_built_in = part.kind in ("dict", "list", "tuple", "Size")
        if not is_container or is_built_in or path not in after:
            continue
        became = after[path].kind
        if became in ("dict", "list"):
            fix = "Let its constructor take one mapping, or use course_utils.Batch."
        elif became == "NoneType":
            fix = "Make its pin_memory method return the batch."
        else:
            continue
        message = f"A {part.kind} ({field(path)}) comes out of {stage} as {became}."
        return Finding("container-lost", "warning", message, fix)
    return None


@rule("container-lost")
def container_lost(evidence: Evidence) -> Iterator[Finding]:
    """A class that collation or pinning turns into a `dict` or a `list`, so that its methods
    vanish. Accept a mapping in its constructor."""
    first = next((collation for collation in evidence.all_collations if collation.batch), None)
    if first is None:
        return
    finding = None
    if evidence.setup.default_collate:
        finding = _lost_in("default_collate", first.samples[0].parts, first.batch)
    if finding is None:
        finding = _lost_in("pinning", first.batch, first.pinned)
    if finding:
        yield finding


@rule("not-pinned")
def not_pinned(evidence: Evidence) -> Iterator[Finding]:
    """Tensors that pinning cannot reach, or that are on the GPU already. Give the class a
    `pin_memory` method, or do not pin."""
    failures = [collation.failure for collation in evidence.collations if collation.failure]
    refusal = next((failure for failure in failures if "cannot pin" in failure.message), None)
    if refusal:
        message = f"pin_memory=True fails on a batch that is on the GPU already. {refusal}"
        fix = (
            "Pass pin_memory=False, or keep the samples on the CPU and move each batch in the loop."
        )
        yield Finding("not-pinned", "error", message, fix)
    missed = next((record for record in evidence.collations if record.tensors_unpinned), None)
    if missed:
        opaque = [part for part in missed.batch.values() if part.family == "other"]
        holder = opaque[0].kind if opaque else missed.batch[()].kind
        message = f"pin_memory=True misses {missed.tensors_unpinned} of the tensors in a {holder}."
        fix = f"Give {holder} a pin_memory() method that pins each tensor and returns the batch."
        yield Finding("not-pinned", "warning", message, fix)
