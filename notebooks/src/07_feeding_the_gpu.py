# ---
# jupyter:
#   lesson:
#     question: Why is my GPU idle, and how do I feed it faster?
#     teaching_minutes: 25
#     exercise_minutes: 20
#     scores: accuracy
# ---

# %% [markdown]
# # 07 · Feeding the GPU
#
# You move to a faster GPU, and training takes as long as before. The pipeline is correct, but the GPU
# spends its time waiting for it.
#
# By the end you can:
#
# - find out whether loading or the model is holding you back;
# - say what workers, tensor decoding, `uint8`, threads and a cache each save;
# - find the costly line of a slow dataset.

# %% [markdown]
# ## The short answer
#
# By default one process loads a batch, trains on it, and only then loads the next. Measure that wait,
# let workers load during the step, and keep pixels in `uint8` until they reach the GPU.

# %% tags=["short-answer", "nbval-ignore-output"]
import time

import torch
from torch.utils.data import DataLoader

if __name__ == "__main__":  # a script needs this line, because each worker imports the script
    gpu = torch.cuda.is_available()
    my_data = torch.randint(256, (256, 3, 64, 64), dtype=torch.uint8)  # your dataset, in uint8
    batches = iter(DataLoader(my_data, batch_size=32, num_workers=2, pin_memory=gpu))
    epoch_start = time.perf_counter()
    waited = 0
    for _ in range(len(batches)):
        start = time.perf_counter()
        pixels = next(batches)
        waited += time.perf_counter() - start  # time in which the model has no new batch
        pixels = pixels.to("cuda" if gpu else "cpu", non_blocking=True) / 255  # then your step
    print(
        f"waited {waited:.2f} s for data, in an epoch of {time.perf_counter() - epoch_start:.2f} s"
    )

# %% [markdown]
# `pin_memory` and `non_blocking` let the copy to a GPU run while Python goes on. End your step with
# `loss.item()` while you measure, so that the GPU has really finished. If the wait is a small part of your epoch, a faster loader will gain you nothing. If it is large even
# with a worker for each core, decode each photo once and keep the result. The lesson measures each change.

# %% tags=["setup"]
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import Resize, ToTensor, v2

from course_utils import describe, get_device, portable, profile
from course_utils.data import TORCHCODEC_LOADS, load_photos, photo_loader, read_image, to_rgb
from course_utils.data.decoder import why_no_nvjpeg
from course_utils.display import (
    COLOURS,
    new_figure,
    plot_bars,
    plot_comparison,
    plot_timeline,
    progress,
    show_pipeline,
)
from course_utils.models import small_classifier
from course_utils.teaching import check, expect_result, full_or_brief, hint, solution

device = get_device()
scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # for caches
if device.type == "cpu":
    torch.set_num_threads(1)  # one core stands in for the GPU, and leaves the others for loading
print("This notebook ran on:", device)

# %% alt="The parts of a DataLoader, with the dataset, the workers and pinning marked."
show_pipeline("dataset", "workers", "pinning")

# %% [markdown]
# **Your own data.** To measure your own photos, set this to a folder with one subfolder for each
# class. Of a large folder we take at most 448 photos to train on and 200 to test on. Every timing
# below is real, so your figures will differ from anyone else's.

# %% tags=["settings"]
PHOTOS = None  # for example "~/pets"

# %% [markdown]
# ## The symptom
#
# Here is the usual recipe: open a photo with Pillow, resize it, and turn it into floats. The dataset
# takes that function as an argument, so that we can swap it later.

# %% [markdown] tags=["slide", "background"]
# ## The usual recipe: open, resize, make floats
#
# ---
#
# It is correct. But with a faster GPU, training takes as long as before.

# %% tags=["slide-code"] excerpt=["def open_photo", "return ToTensor"]
SIZE = (255, 255)
MOST = full_or_brief(448, 64)
photos = load_photos(PHOTOS, "train", limit=MOST).cast_column("image", datasets.Image(decode=False))
paths = [image["path"] for image in photos["image"]]
labels = torch.tensor(list(photos["label"]))


def open_photo(path):
    return to_rgb(ImageOps.exif_transpose(Image.open(path)))  # upright, with three channels


def load_usual(path):
    return ToTensor()(Resize(SIZE)(open_photo(path)))


# %% tags=["slide-code"] excerpt=["baseline", "baseline"]
class Photos(Dataset):
    def __init__(self, load):
        self.load = load

    def __len__(self):
        return len(paths)

    def __getitem__(self, index):
        return self.load(paths[index]), labels[index]


baseline = DataLoader(Photos(load_usual), batch_size=32)

# %% [markdown]
# And here is a training step. The model begins by shrinking its input, which makes it quick even on a
# CPU, as a large model is on a good GPU.


# %%
def new_model():
    classifier = small_classifier(photos.features["label"].num_classes)
    model = torch.nn.Sequential(torch.nn.AvgPool2d(4), classifier).to(device)
    return model, torch.optim.AdamW(model.parameters(), lr=2e-3)


def train_step(model, optimiser, images, answers):
    loss = F.cross_entropy(model(images.to(device)), answers.to(device))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


# %% [markdown]
# The wait hides in the `for` line, so read the clock on both sides of the step. One catch: a GPU
# works *asynchronously*. Python queues the work and carries on, so we must wait for the queue to
# empty before we look at the clock.

# %% [markdown] tags=["slide", "background"]
# ## The wait hides in the `for` line
#
# Read the clock on both sides of the step.
#
# ---
#
# A GPU works in the background, so `now()` waits for it before it reads the clock.


# %% tags=["slide-code"] excerpt=["asked = now", "asked = finished"]
def now():
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def timeline(batches):
    """For each batch, when we asked for it, when it arrived and when its step ended."""
    model, optimiser = new_model()
    train_step(model, optimiser, torch.zeros(2, 3, *SIZE), labels[:2])  # a first step is slow
    events = []
    asked = now()
    for images, answers in batches:
        arrived = now()
        train_step(model, optimiser, images, answers)
        finished = now()
        events.append((asked, arrived, finished))
        asked = finished
    return events


# %% [markdown] tags=["slide", "symptom"]
# ## The model waits for its data
#
# ---
#
# A faster GPU would shrink only the blue. If yours is nearly all blue, a faster loader gains nothing.

# %% tags=["nbval-ignore-output", "slide-output"] alt="A timeline of one epoch, in which long waits for data alternate with short training steps."
before = timeline(baseline)
plot_timeline({"usual recipe": before}, "One epoch")

# %% [markdown]
# Orange is time in which the model does nothing. A faster GPU would shrink only the blue. If your own
# timeline is nearly all blue, stop here: a faster loader will gain you nothing.
#
# ### Exercise 1: the share spent waiting
#
# `events` is a list of `(asked, arrived, finished)` times. Each batch is asked for as the one before
# finishes. Return the share of the whole time that was spent waiting for data, from 0 to 1.


# %% tags=["exercise"]
def waiting_share(events):
    # BEGIN ANSWER
    waited = sum(arrived - asked for asked, arrived, _ in events)
    return waited / (events[-1][2] - events[0][0])
    # END ANSWER


check("07-wait", waiting_share)

# %% [markdown]
# ## The cause
#
# A photo is *decoded* from its compressed file into pixels, resized, turned into floats and stacked.
# **Predict** which takes longest.

# %% [markdown] tags=["slide", "predict"]
# ## Which takes longest: decode, resize, to float or stack?
#
# ---
#
# It depends on the photos. The larger they are, the more decoding dominates.

# %% tags=["nbval-ignore-output", "slide-output"] alt="Four bars for the time that one photo spends being decoded, resized, converted to floats and stacked."
stages = {"decode": open_photo, "resize": Resize(SIZE), "to float": ToTensor()}
items = paths[:: len(paths) // 32 + 1]  # about 32, from all the classes
costs = {}
for name, stage in stages.items():
    started = now()
    items = [stage(item) for item in items]
    costs[name] = 1000 * (now() - started) / len(items)
started = now()
torch.stack(items)
costs["stack"] = 1000 * (now() - started) / len(items)
plot_bars(costs, "Where one photo's time goes", "milliseconds")

# %% [markdown] tags=["slide", "cause"]
# ## One core does all of it, while the model waits
#
# And it does the same work again in every epoch. So there are three things to try.
#
# 1. **Share the work out:** workers, or threads.
# 2. **Do less of it:** `uint8` tensors, and fewer copies.
# 3. **Do not repeat it:** a cache.

# %% [markdown]
# The larger the photo, the more decoding dominates. The course's photos are small, so resizing, and
# making and stacking the floats, can cost as much or more. All of it happens on one core, while the model waits, and again in every epoch. That gives
# us three lines of attack: **share the work out, do less of it, and do not repeat it.**
#
# ## The fix
#
# Each step below makes **one** change to the step before. `race` takes a function that starts an
# epoch, and checks, on one photo from each batch, that it gives nearly the usual recipe's pixels.
# Then it measures two
# speeds, in photos a second: loading alone, and loading with the training step.


# %%
def seconds_for(work):
    started = now()
    work()
    return now() - started


def read_all(batches):
    return [images.to(device)[0].clone() for images, _ in batches]  # each batch's first photo


# %% tags=["training", "nbval-ignore-output"]
reference = torch.stack(read_all(baseline))
speeds = {}


def race(name, epoch):
    firsts = torch.stack(read_all(epoch()))  # this also warms it up
    assert (firsts - reference).abs().mean() < 0.01, "Its pixels should match the usual recipe's."
    alone = min(seconds_for(lambda: read_all(epoch())) for _ in range(full_or_brief(2)))
    training = seconds_for(lambda: timeline(epoch()))
    speeds[name] = (len(paths) / alone, len(paths) / training)
    print("{}: {:,.0f} alone, {:,.0f} with the step".format(name, *speeds[name]))


race("usual recipe", lambda: baseline)

# %% [markdown]
# ### Step 1: workers
#
# Workers (lesson 06) make several batches at once, and carry on during the step. We use two, so that
# this runs anywhere. On a server, try one for each core. Without a GPU, the step needs those cores too.
# We keep them from one epoch to the next, so the time that they take to start is not counted.

# %% [markdown] tags=["slide", "fix"]
# ## Share the work out: workers
#
# They make several batches at once, and carry on during the step.
#
# ---
#
# Try one for each core. Without a GPU, the step needs those cores too.


# %% tags=["training", "nbval-ignore-output", "slide-code"] excerpt=["loader = ", "loader = "]
def race_with_workers(name, load, finish=iter):
    loader = DataLoader(portable(Photos(load)), 32, num_workers=2, persistent_workers=True)
    race(name, lambda: finish(loader))


race_with_workers("1. workers", load_usual)

# %% [markdown]
# ### Step 2: resize a tensor
#
# `v2.Resize` has a fast path for `uint8` tensors. So make the tensor before resizing, and the floats after.

# %% tags=["training", "nbval-ignore-output"]
resize = v2.Resize(SIZE)


def load_tensor(path):
    return resize(v2.functional.pil_to_tensor(open_photo(path))) / 255


race_with_workers("2. resize a tensor", load_tensor)

# %% [markdown]
# ### Step 3: decode straight to a tensor
#
# TorchCodec's `decode_jpeg` gives a `uint8` tensor, with no Pillow image in between. (torchvision's own
# decoders are deprecated in its favour.) `read_image` calls it, and hands other formats to Pillow.

# %% tags=["nbval-ignore-output"]
jpegs = [path for path in paths if Image.open(path).format == "JPEG"]
if TORCHCODEC_LOADS:
    from torchcodec.decoders import decode_jpeg

    print(describe(decode_jpeg(jpegs[0], mode="RGB")) if jpegs else "There are no JPEG files here.")
else:
    print(
        "There is no TorchCodec that matches this torch, so read_image will use Pillow throughout."
    )


# %% tags=["training", "nbval-ignore-output"]
def load_decoded(path):
    return resize(read_image(path)) / 255


race_with_workers("3. decode to a tensor", load_decoded)

# %% [markdown]
# ### Step 4: stay in `uint8` until the device
#
# A float takes four bytes, and says no more about a pixel than the one byte it came from. Convert last,
# and there is a quarter as much to stack, to pass between processes and to copy to the GPU.

# %% [markdown] tags=["slide", "fix"]
# ## Do less: decode to `uint8`, and stay there
#
# `v2.Resize` has a fast path for `uint8` tensors. Make floats last, on the device.
#
# ---
#
# That is a quarter as much to stack, to pass between processes and to copy.


# %% tags=["training", "nbval-ignore-output", "slide-code"] excerpt=["def load_uint8", "yield images"]
def load_uint8(path):
    return resize(read_image(path))


def as_floats(batches):
    for images, answers in batches:
        images = images.to(device)
        yield images / 255 if images.dtype == torch.uint8 else images, answers


race_with_workers("4. uint8 until the device", load_uint8, finish=as_floats)

# %% [markdown]
# ### Exercise 2: normalise on the device
#
# Pretrained models want `(pixels - mean) / std`, with pixels from 0 to 1. `images` is `uint8`
# `[B, 3, H, W]` on the CPU, and `mean` and `std` are lists of three numbers, one for each channel.
# Return the normalised float32 batch on `device`, copying the images there as `uint8`. To line up with
# the channels, `mean` and `std` must become tensors of shape `[3, 1, 1]`.


# %% tags=["exercise"]
def normalise_on(device, images, mean, std):
    # BEGIN ANSWER
    mean = torch.tensor(mean, device=device)[:, None, None]
    std = torch.tensor(std, device=device)[:, None, None]
    return (images.to(device) / 255 - mean) / std
    # END ANSWER


check("07-normalise", normalise_on)

# %% [markdown]
# ### Step 5: threads in place of workers
#
# Workers are processes because only one thread at a time can run Python code. But our time now goes on
# decoding and resizing, which are compiled code and let other threads run meanwhile. Threads share
# memory, so nothing is pickled or sent back, and they start at once on every system. As workers do,
# ours each make a whole batch, and keep a few ready.

# %% [markdown] tags=["slide", "fix"]
# ## Threads can take the place of workers
#
# Decoding and resizing are compiled code, which lets other threads run.
#
# ---
#
# Threads share memory, so nothing is pickled or sent back.


# %% tags=["training", "nbval-ignore-output", "slide-code"] excerpt=["def from_threads", "yield order.result"]
def make_batch(start):
    images = [load_uint8(path) for path in paths[start : start + 32]]
    return torch.stack(images), labels[start : start + 32]


def from_threads(make):
    with ThreadPoolExecutor(2) as pool:
        ordered = []
        for start in range(0, len(paths), 32):
            ordered.append(pool.submit(make, start))
            if len(ordered) > 3:
                yield ordered.pop(0).result()
        for order in ordered:
            yield order.result()


race("5. threads", lambda: as_floats(from_threads(make_batch)))

# %% [markdown]
# ### Step 6: fill the batch in place
#
# Each photo is still copied twice: by `stack`, and again when the batch becomes floats. Make room for
# the batch first, and write each photo straight into it. Without a GPU there is no copy to the device to
# keep small, so the batch can hold floats from the start.

# %% [markdown] tags=["slide", "fix"]
# ## Copy less: fill the batch in place
#
# ---
#
# `photo_loader` is these steps to take home, with the next one as an option.


# %% tags=["training", "nbval-ignore-output", "slide-code"] excerpt=["def fill_batch", "return torch"]
def fill_batch(start, pixels_of):
    rows = range(len(paths))[start : start + 32]
    as_float = device.type == "cpu"
    images = np.empty((len(rows), 3, *SIZE), np.float32 if as_float else np.uint8)
    for place, row in enumerate(rows):
        images[place] = pixels_of(row)
        if as_float:
            images[place] /= 255
    return torch.from_numpy(images), labels[start : start + 32]


decode_batch = partial(fill_batch, pixels_of=lambda row: load_uint8(paths[row]).numpy())
race("6. fill in place", lambda: as_floats(from_threads(decode_batch)))

# %% [markdown]
# ### Step 7: decode once
#
# Every epoch has been computing the same pixels. Save them, and *memory-map* the file: it behaves like an
# array, and the system reads only the parts that you touch. Cache what comes **before** any random
# augmentation, or you will freeze it, as Hugging Face's `Dataset.map` did in lesson 04.

# %% [markdown] tags=["slide", "fix"]
# ## Do not repeat it: decode once
#
# Save the pixels, and *memory-map* the file. The speeds are in photos a second.
#
# ---
#
# The price is disk space. Cache what comes **before** any random augmentation.

# %% tags=["training", "nbval-ignore-output", "slide-code", "slide-output"] excerpt=["np.save", "mmap_mode"]
file = Path(tempfile.mkdtemp(dir=scratch.name), "decoded.npy")
np.save(file, torch.cat([images for images, _ in from_threads(make_batch)]).numpy())
stored = np.load(file, mmap_mode="r")
print(f"the photos take {sum(Path(path).stat().st_size for path in paths) / 1e6:.0f} MB")
print(f"the cache takes {file.stat().st_size / 1e6:.0f} MB")

read_batch = partial(fill_batch, pixels_of=lambda row: stored[row])
race("7. decoded cache", lambda: as_floats(from_threads(read_batch)))

# %% [markdown]
# The price is disk space, and a new way to be wrong.
#
# ### Exercise 3: bug hunt
#
# A cache is reused whenever its *key* is unchanged. With this key, a colleague changed the size and
# got the old one back. Then they retouched some photos, and the model never noticed.

# %% [markdown] tags=["slide", "exercise"]
# ## Bug hunt: a stale cache
#
# A cache is used again whenever its key is unchanged. A colleague changed the size, and got the old one
# back.
#
# ---
#
# What else can change without this key changing? Write a better one (exercise 3).


# %% tags=["slide-code"]
def buggy_key(files, size):
    return len(files)


# %% [markdown]
# `files` is a list of `Path`s. Return a key, such as a tuple, that changes when `size` does, or when a
# file is edited, replaced by another or moved in the list. Reading the files would be too slow, but `path.stat()` is quick
# and has `st_mtime_ns`, the time of the last edit.


# %% tags=["exercise"]
def cache_key(files, size):
    # BEGIN ANSWER
    return size, [(str(path), path.stat().st_mtime_ns) for path in files]
    # END ANSWER


check("07-key", cache_key)

# %% [markdown]
# ### All together
#
# `photo_loader` is steps 2 to 6 to take home, and step 7 too when you give it a `cache_dir`. It has two
# more savings. Its threads share each batch, so that none is idle while the last one is finished. And it
# decodes a large JPEG at a half, a quarter or an eighth of its size,
# when that still leaves more pixels than you need.

# %% tags=["training", "nbval-ignore-output"]
chosen = {"split": "train", "limit": MOST, "threads": 2}
decoding = photo_loader(PHOTOS, SIZE, 32, **chosen)
cached = photo_loader(PHOTOS, SIZE, 32, cache_dir=scratch.name, **chosen)


def as_pairs(loader):
    return ((batch.image, batch.label) for batch in loader)


race("photo_loader", lambda: as_pairs(decoding))
race("photo_loader, cached", lambda: as_pairs(cached))

# %% [markdown] tags=["slide", "proof"]
# ## Not every step wins, and the cache is far ahead
#
# ---
#
# The right chart is the one that you feel. An epoch is never shorter than its training steps.

# %% tags=["nbval-ignore-output", "slide-output"] jupyter={"source_hidden": true} alt="Two charts with a bar for each step, for loading alone and with the training step. The two cached pipelines are far ahead in the first, and less far in the second."
panels = new_figure("The same batches, sooner", 1, 2, (9.5, 4), sharey=True)
for column, (panel, title) in enumerate(zip(panels, ["loading alone", "with the training step"])):
    ratios = [speed[column] / speeds["usual recipe"][column] for speed in speeds.values()]
    bars = panel.barh(list(speeds), ratios, 0.6, color=COLOURS["blue"])
    panel.bar_label(bars, fmt="%.1f", padding=3)
    panel.set(title=title, xlabel="times as fast as the usual recipe")
    panel.margins(x=0.12)
panels[0].invert_yaxis()

# %% [markdown]
# On the course's photos, expect `photo_loader` near step 6, and near step 7 with its cache. Not every
# step wins on every machine, and neighbouring bars can swap between runs. Step 4 matters most when there
# is a GPU to copy to. Work that is not done at all is another matter: the cache is far ahead.
#
# The chart on the right is the one that you feel. Its gains are smaller, because an epoch can never be
# shorter than its training steps, however fast the loader is.
#
# ### When the cost is in your own code
#
# Those steps help when the time goes on photos. Often it goes on one harmless-looking line. `profile` runs a copy of a loader for a few
# seconds, and charges the time to your own lines. **Predict** which line of this dataset costs the most.

# %% [markdown] tags=["slide", "predict"]
# ## Sometimes the cost is in your own code. Which line?
#
# `profile(loader)` charges the time to your own lines.
#
# ---
#
# It goes through every name for each sample. More workers would only share the waste out.


# %% tags=["slide-code"] excerpt=["def __getitem__", "return image"]
class Labelled(Dataset):
    def __init__(self, images, names):
        self.images = images
        self.names = names

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        image = self.images[index] / 255
        classes = sorted(set(self.names))
        return image, classes.index(self.names[index])


# %% tags=["nbval-ignore-output", "slide-output"]
thumbnails = torch.zeros(1, 3, 32, 32, dtype=torch.uint8).expand(50_000, -1, -1, -1)  # stand-ins
species = [f"species {n % 100}" for n in range(50_000)]
slow_report = profile(DataLoader(Labelled(thumbnails, species), batch_size=32))
assert "sorted(set(" in slow_report.culprit.source, "Close other programs, and run this again."
slow_report

# %% [markdown]
# It goes through every name again for each sample, so the larger the dataset, the slower each one gets. More workers would only
# share the waste out.
#
# ### Exercise 4: fix the costly line
#
# Give the same samples, without going through all the names for each. Then measure again, in a new cell:
# `profile(DataLoader(Quick(thumbnails, species), batch_size=32))`. Compare the time for a batch.


# %% tags=["exercise"]
class Quick(Dataset):
    def __init__(self, images, names):
        self.images = images
        self.names = names
        # BEGIN ANSWER: ...
        self.numbers = {name: n for n, name in enumerate(sorted(set(names)))}
        # END ANSWER

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        # BEGIN ANSWER
        return self.images[index] / 255, self.numbers[self.names[index]]
        # END ANSWER


check("07-mend", Quick)

# %% [markdown]
# `profile(loader, step)` also sets the wait against your step, as our timeline did, and `profile(loader, workers=[0, 2, 4])` tells you how
# many workers to use.
#
# ## The proof
#
# First the timeline again, with the same model and photos.

# %% [markdown] tags=["slide", "proof"]
# ## The model is now the slow part, as it should be

# %% tags=["nbval-ignore-output", "slide-output"] alt="Two timelines. With the cached photo_loader the waits almost vanish and the epoch is much shorter."
plot_timeline(
    {"usual recipe": before, "photo_loader, cached": timeline(as_pairs(cached))}, "One epoch"
)

# %% [markdown]
# The model is now the slow part, as it should be. Speed is worth nothing if photos have parted from
# their labels, so train to the end. To see that this test can fail, we also train with that very bug:
# each batch's labels are moved along by one place. `flip=True` mirrors a random half of the photos in
# each epoch, after the cache, so nothing is frozen.


# %%
def fit(loader, epochs, label_shift):
    model, optimiser = new_model()
    losses = []
    for epoch in progress(range(epochs)):
        optimiser.param_groups[0]["lr"] = 2e-3 if epoch < 12 else 2e-4  # smaller steps at the end
        for batch in loader:
            losses.append(train_step(model, optimiser, batch.image, batch.label.roll(label_shift)))
    return model.eval(), losses


# %% tags=["training", "nbval-ignore-output"]
SEED = 0  # try another, to see that the result is not luck
fast = photo_loader(PHOTOS, SIZE, 32, cache_dir=scratch.name, shuffle=True, flip=True, **chosen)
test = next(iter(photo_loader(PHOTOS, SIZE, 200, split="test", limit=200)))
losses = {}
accuracy = {}
for name, label_shift in {"labels out of step": 1, "photo_loader, cached": 0}.items():
    torch.manual_seed(SEED)
    model, losses[name] = fit(fast, full_or_brief(16), label_shift)
    with torch.no_grad():
        accuracy[name] = (model(test.image).argmax(dim=1) == test.label).float().mean().item()

# %% [markdown] tags=["slide", "proof"]
# ## And the photos have kept their labels
#
# To see that this test can fail, we also train with each batch's labels moved along by one.

# %% tags=["nbval-ignore-output", "slide-output"] alt="From the cache, the loss falls and test accuracy is high. With the labels out of step, accuracy is near one in four."
plot_comparison(losses, accuracy, "Trained from the cache", "test accuracy")
if PHOTOS is None:
    expect_result(accuracy["photo_loader, cached"] > 0.7, "the cached photos kept their labels")
    expect_result(accuracy["labels out of step"] < 0.45, "wrong labels teach the model nothing")

# %% [markdown] tags=["slide", "recap"]
# ## Measure first. Then share, do less, and cache

# %% [markdown] tags=["slide-table"]
# On the course's photos the model is far ahead of the broken one, which can only guess. On real ones,
# expect the speed and a modest score.
#
# ## Recap
#
# | Symptom | Cause | Fix |
# | --- | --- | --- |
# | the GPU is often idle | loading and training take turns | measure; then workers or threads |
# | every core is busy, and it still waits | decoding and resizing | `uint8` tensors; a decoded cache |
# | loading is slow, and you do not know why | often one line | `profile(loader)` |
# | copying batches is slow | floats are four times the size | convert on the device |
# | a change to the data has no effect | a stale cache | put all that it depends on in the key |
# | GPU code seems to take no time | it was only queued | synchronise before reading the clock |
#
# Read on: [TorchCodec](https://meta-pytorch.org/torchcodec/stable/),
# [transform performance](https://docs.pytorch.org/vision/stable/transforms.html#performance-considerations) and
# [pinning and `non_blocking`](https://docs.pytorch.org/tutorials/intermediate/pinmem_nonblock.html).
#
# ## Going further
#
# These cells need an NVIDIA GPU. Without one, each says that it was skipped.
#
# ### Timing asynchronous work
#
# Without the wait, you time how long it takes to *ask*. The cost then turns up on some later
# line that needs a result, such as `loss.item()`.

# %% tags=["nbval-ignore-output"]
cuda = device.type == "cuda"


def milliseconds(work, clock=now):
    work()  # warm up
    started = now()
    for _ in range(10):
        work()
    return (clock() - started) / 10 * 1000


if cuda:
    square = torch.rand(4096, 4096, device=device)
    print(f"queued:   {milliseconds(lambda: square @ square, time.perf_counter):.2f} ms")
    print(f"finished: {milliseconds(lambda: square @ square):.2f} ms")
else:
    print("Skipped without CUDA: timing a matrix product with and without the wait.")

# %% [markdown]
# ### Pinned memory and `non_blocking`
#
# Ordinary memory is *pageable*: the system may move it, so CUDA first copies it to a pinned buffer. From
# memory that is pinned already (lesson 03), the GPU fetches directly, and `non_blocking=True` lets Python
# carry on meanwhile. Leave the pinning to `pin_memory=True`, which does it in the background.

# %% tags=["nbval-ignore-output"]
pageable = torch.tensor(stored[:32])
if cuda:
    copies = {"float32": pageable / 255, "uint8": pageable, "uint8, pinned": pageable.pin_memory()}
    for name, images in copies.items():
        print(f"{name:14}{milliseconds(lambda x=images: x.to(device, non_blocking=True)):.2f} ms")
else:
    print("Skipped without CUDA: copying a batch from pageable and from pinned memory.")

# %% [markdown]
# ### Copy on a side stream
#
# A CUDA *stream* is a queue of work, and everything goes into the same one unless you say otherwise. So
# even a non-blocking copy waits behind the last step. In a second stream it can run alongside. This pays
# when the loop does not stop for a result, such as `loss.item()`, in every step. `photo_loader` does it.


# %% tags=["nbval-ignore-output"]
def on_side_stream(pinned_batches):
    side = torch.cuda.Stream(device)
    main = torch.cuda.current_stream(device)
    for images in pinned_batches:
        with torch.cuda.stream(side):
            images = images.to(device, non_blocking=True)
        main.wait_stream(side)  # the next step must not start before its batch is there
        images.record_stream(main)  # and its memory must not be reused before that step ends
        yield images


# %% tags=["nbval-ignore-output"]
def on_main_stream(pinned_batches):
    return (images.to(device, non_blocking=True) for images in pinned_batches)


def multiply_after_each(copies):
    return [square @ square for _ in copies]  # stands in for the training steps


if cuda:
    pinned = [pageable.pin_memory()] * 8
    plain = milliseconds(lambda: multiply_after_each(on_main_stream(pinned)))
    beside = milliseconds(lambda: multiply_after_each(on_side_stream(pinned)))
    print(f"one stream: {plain:.1f} ms; two streams: {beside:.1f} ms")
    assert all(torch.equal(images.cpu(), pageable) for images in on_side_stream(pinned))
else:
    print("Skipped without CUDA: overlapping copies with computation.")

# %% [markdown]
# ### Decode on the GPU
#
# Given a list and a CUDA device, `decode_jpeg` decodes them all with NVIDIA's nvJPEG. Only compressed
# bytes are copied. It helps when cores are scarce, and it takes GPU time away from the model. It needs a
# CUDA build of TorchCodec, and it refuses CMYK photos.

# %% tags=["nbval-ignore-output"]
reason = why_no_nvjpeg(jpegs[:32], device)
if reason:
    print(f"Skipped batched nvJPEG decoding: {reason}.")
else:
    for where in ("cpu", device):
        cost = milliseconds(lambda where=where: decode_jpeg(jpegs[:32], mode="RGB", device=where))
        print(f"decoding a batch on {where}: {cost:.1f} ms")

# %% [markdown]
# ### When to reach for something else
#
# | Your situation | Look at |
# | --- | --- |
# | photos too many to cache, and too few cores for the GPUs | [NVIDIA DALI](https://docs.nvidia.com/deeplearning/dali/user-guide/docs/), which decodes and augments on the GPU |
# | millions of small files, or a network disk | a sharded format, such as WebDataset or Parquet: a few large files, read in order |
# | decoded photos that would not fit on the disk | resize them once, and save them as JPEG again |

# %% [markdown] tags=["instructor"]
# ## Misconceptions to expect
#
# - "More workers is always faster." They help until the cores run out.
# - "Python threads cannot work in parallel." Compiled decoding and resizing can.
# - "`non_blocking=True` makes the copy faster." It lets Python go on while the copy happens.
#
# ## Questions for the room
#
# - From the first timeline, what would a GPU twice as fast gain?
# - Compare charts with a neighbour. Which steps won on both machines?
# - How large is a decoded cache of a million photos at this size? (About 195 GB.)
#
# ## Where people get stuck
#
# - On a shared server everyone's timings disturb everyone else's. Show one quiet run.
# - Without a GPU the model and the loader share the cores, so workers gain less.
# - Exercise 2: three means must be shaped `[3, 1, 1]`, and be on the device too.
