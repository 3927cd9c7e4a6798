# ---
# jupyter:
#   lesson:
#     question: I have photos and labels. How do I get a model that I can use?
#     teaching_minutes: 25
#     exercise_minutes: 20
#     scores: scores
# ---

# %% [markdown]
# # 13 · Your own classifier
#
# You have some labelled photos, perhaps only a few dozen, and you want a program that labels the next one. This
# project goes all the way, from a folder to a saved file that works without this notebook.
#
# By the end you can:
#
# - check a set of photos before you spend time training on it;
# - load it with the usual training recipe: random crops, flips and normalising;
# - adapt a pretrained network to your classes, score it on photos that are really new, and read its mistakes;
# - save it with everything that another program needs to use it.

# %% tags=["setup"]
import copy
import inspect
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision
from PIL import Image, ImageOps
from torch import nn
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from course_utils import describe, diagnose, get_device, portable, profile
from course_utils.data import load_photos, photo_loader, read_image, survey, to_rgb
from course_utils.data.pixels import open_rgb
from course_utils.display import (
    plot_bars,
    plot_comparison,
    plot_confusion,
    progress,
    show_images,
    show_pipeline,
)
from course_utils.models import small_classifier
from course_utils.pretrained import imagenet_name, load_resnet18
from course_utils.teaching import check, expect_result, full_or_brief, hint, solution

device = get_device()
print("This notebook ran on:", device)

# %% alt="The parts of a DataLoader, with the dataset and the loop marked."
show_pipeline("dataset", "loop")

# %% [markdown]
# **Your own data.** Every choice in this lesson is in the next cell. Leave it alone to use the
# course's generated photos. For your own, `PHOTOS` is usually the only change:
#
# | You have | Set `PHOTOS` to |
# | --- | --- |
# | a subfolder for each class, such as `pets/cats` and `pets/dogs` | `"~/pets"` |
# | `pets/train` and `pets/val` (or `test`), each with class folders | `"~/pets"` |
# | a CSV with `file` and `label` columns, and paths that start from its folder | `"~/pets/labels.csv"` |
#
# iPhones save photos as HEIC, which is not read. Export those as JPEG first.
# **After any change, run all the cells from here on again.**
#
# | Setting | Is for |
# | --- | --- |
# | `COLUMNS`, `IMAGES` | a CSV with other columns, such as `("id", "breed")`, or its photos in another folder |
# | `GROUPS`, `NEAR` | photos that are related, or nearly the same |
# | `TRAIN_ON`, `HELD_OUT` | the splits to train on and to score |
# | `MOST` | the most photos to train on; a quarter as many are scored |
# | `CROP`, `FLIP`, `FINE_TUNE` | how to train |
# | `SEED` | another run, to see that the result is not luck |

# %% tags=["settings"]
PHOTOS = None  # for example "~/pets"
COLUMNS = None
IMAGES = None
GROUPS = None
NEAR = 0.4

TRAIN_ON = "train"
HELD_OUT = "test"  # or "val"
MOST = 10_000 if device.type == "cuda" else 2_000

CROP = "random"  # or "center"
FLIP = True
FINE_TUNE = device.type == "cuda"
SEED = 0

# %% [markdown]
# ## Look at the data
#
# Some photos must be set aside. The model never trains on these *held-out* photos, so its score on them
# tells us what to expect on new ones. If you have a `test` folder, or else a `val` one, that is used. If
# not, about a fifth are held out.
#
# `survey` lists the photos and says how it understood them. **Read it before you go on.** Are these your
# classes? Was anything left out?

# %% [markdown] tags=["slide", "background"]
# ## First, check how your photos were understood
#
# `survey` lists them. The model never trains on the *held-out* ones, in `test`.
#
# ---
#
# Are these your classes? Was anything left out?

# %% tags=["nbval-ignore-output", "slide-output"]
account = survey(PHOTOS, columns=COLUMNS, images=IMAGES, groups=GROUPS)
if PHOTOS is None:
    account.source = "The course's generated photos"
account

# %% [markdown]
# Every later cell takes its photos from that one list. Of a very large set we take a sample, to keep the wait
# short. Of the course's photos we train on only forty, as if you had labelled them yourself this morning.
#
# With one class, a model is always right. With nothing held out, it is tested on what it has memorised.
# Neither score would mean anything, so the lesson stops here in both cases.

# %% tags=["nbval-ignore-output"]
classes = account.classes
most = 40 if PHOTOS is None else MOST
train = account.select(TRAIN_ON, limit=most)
assert len(set(train.labels)) > 1, (
    f"There is only one class to train on, {classes[train.labels[0]]!r}. Add photos of another "
    "class, or set PHOTOS to the folder that holds all the class folders."
)
most_scored = full_or_brief(MOST // 4, 32)
test = account.select(HELD_OUT, limit=most_scored)  # raises, with the reason, if there are none
assert set(train.paths).isdisjoint(test.paths), (
    "Nothing is held out: HELD_OUT and TRAIN_ON name the same photos. Change one of them."
)
print(len(train.paths), "photos to train on,", len(test.paths), "held out")

# %% [markdown]
# A label is only a position in `classes`. Is any class much rarer than the rest?

# %% tags=["nbval-ignore-output"] alt="A bar for each class, with its number of training photos."
counts = torch.tensor(train.labels).bincount(minlength=len(classes)).tolist()
rarest = dict(sorted(zip(classes, counts), key=lambda pair: pair[1])[:20])
plot_bars(rarest, "Classes, rarest first (up to 20)", "training photos", digits=0)

# %% [markdown]
# Then look at some. A minute spent here finds sideways photos, wrong labels and shortcuts, such as one
# class that was always shot on the same table.


# %% [markdown] tags=["slide", "background"]
# ## We train on only forty of those photos
#
# ---
#
# Look for wrong labels, sideways photos, and a class that always has one background.


# %% tags=["nbval-ignore-output", "slide-output"] alt="A contact sheet of twelve training photos, each under its class name."
def thumbnail(path):
    return v2.Resize(None, max_size=300)(read_image(path))


sheet = torch.linspace(0, len(train.paths) - 1, 12).long().unique().tolist()  # evenly spaced rows
thumbnails = [thumbnail(train.paths[row]) for row in sheet]
sheet_classes = [classes[train.labels[row]] for row in sheet]
show_images(thumbnails, "A contact sheet", sheet_classes)

# %% [markdown]
# ## The symptom
#
# The obvious thing is to train a network on those photos. Here is lesson 04's small one, on pictures of
# 64 × 64. `photo_loader` (lesson 07) gives it a random crop and flip of each photo in every epoch, and
# the centre of each held-out photo. Both are *normalised*, which means `(pixels - MEAN) / STD`.

# %%
MEAN = [0.485, 0.456, 0.406]  # of the red, green and blue in a million everyday photos
STD = [0.229, 0.224, 0.225]
scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
shared = {"normalize": (MEAN, STD), "cache_dir": scratch.name}
random_views = dict(crop=CROP, flip=FLIP, shuffle=True, seed=SEED)


def loaders_at(size):
    training = photo_loader(account, size, 32, split=TRAIN_ON, limit=most, **random_views, **shared)
    testing = photo_loader(
        account, size, 32, split=HELD_OUT, limit=most_scored, crop="center", **shared
    )
    return training, testing


# %% [markdown]
# On an NVIDIA GPU this loop trains in *mixed precision*: `autocast` does most of the arithmetic in 16
# bits, and the `GradScaler` stops small gradients from rounding to zero there. Elsewhere both do nothing.


# %%
def train_whole(network, loader, epochs, learning_rate):
    network = copy.deepcopy(network).train()
    optimiser = torch.optim.AdamW(network.parameters())
    # OneCycleLR raises the learning rate and then lowers it, which helps a short run.
    steps = max(10, epochs * len(loader))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, steps)
    scaler = torch.amp.GradScaler(enabled=device.type == "cuda")
    losses = []
    for _ in progress(range(full_or_brief(epochs))):
        for batch in loader:
            with torch.autocast("cuda", torch.float16, enabled=device.type == "cuda"):
                loss = F.cross_entropy(network(batch.image), batch.label)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            schedule.step()
            losses.append(loss.item())
    return network.eval(), losses


# %%
@torch.no_grad()
def probabilities_from(network, loader):
    return torch.cat([network(batch.image).softmax(dim=1) for batch in loader]).cpu()


# %% [markdown] tags=["slide", "symptom"]
# ## A network trained from scratch gets many wrong
#
# We train lesson 04's small network on the forty, and test it on the held-out photos.
#
# ---
#
# With ten times as many photos, the same network gets nearly all of them right.

# %% tags=["training", "nbval-ignore-output", "slide-code", "slide-output"] excerpt=["small_train, small_test =", "from_scratch, scratch_losses"]
torch.manual_seed(SEED)
small_train, small_test = loaders_at((64, 64))
untrained = small_classifier(len(classes)).to(device)
passes = min(100, 12_000 // len(train.paths) + 3)  # a larger set needs fewer
from_scratch, scratch_losses = train_whole(untrained, small_train, passes, learning_rate=5e-3)

scratch_is_right = probabilities_from(from_scratch, small_test).argmax(dim=1) == small_test.labels
print(f"trained from scratch: {(~scratch_is_right).sum()} of {len(test.paths)} answers are wrong")

# %% [markdown] tags=["slide", "cause"]
# ## A few photos cannot teach a network to see
#
# - A new network must learn to see shapes and textures.
# - It must also learn to tell your classes apart.
# - Forty photos are too few for both.
#
# ---
#
# So borrow one that can see: a ResNet-18, *pretrained* on the million photos of ImageNet.

# %% [markdown]
# Lesson 04 gets nearly all of them right with this network, from ten times as many of the course's photos.
# From forty, it gets many wrong. (A good result on your photos is not a score yet: we must first check that they
# are really new.)
#
# ## The cause
#
# A new network must learn to see as well as to tell your classes apart, and a few photos cannot teach it
# both. So we borrow one that can see already: a ResNet-18, *pretrained* on the million photos of ImageNet.
# It is a download of 47 MB. If you are offline the cell says so, and the lesson goes on with the small network.

# %% tags=["nbval-ignore-output"]
resnet = load_resnet18()
pretrained = resnet is not None
if pretrained:
    resnet.to(device, memory_format=torch.channels_last)  # a layout that convolutions are quick on
SIZE = (224, 224) if pretrained else (64, 64)
print("Using", "the ResNet-18." if pretrained else "the small network: expect a lower score.")

# %% [markdown]
# A pretrained network wants its pictures as it had them in training: square, and normalised with
# ImageNet's `MEAN` and `STD`, as ours are. **Predict** how many of your photos it will name correctly, as it is.

# %% [markdown] tags=["slide", "predict"]
# ## How many will the ResNet name correctly?
#
# We use it as it comes, with no training.
#
# ---
#
# None. It can answer only with one of ImageNet's 1,000 classes.

# %% tags=["nbval-ignore-output", "slide-output"] alt="Four photos, each with its true class and the ImageNet class that the pretrained network gives it."
to_input = v2.Compose(
    [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
)
if pretrained:
    squares = [v2.CenterCrop(SIZE)(v2.Resize(SIZE[0])(image)) for image in thumbnails[::3]]
    with torch.no_grad():
        answers = resnet(torch.stack([to_input(s) for s in squares]).to(device))
    truths = sheet_classes[::3]
    captions = [f"is {t}\nsays {imagenet_name(a.argmax())}" for t, a in zip(truths, answers)]
    show_images(squares, "The pretrained network, as it comes", captions)

# %% [markdown] tags=["slide", "fix"]
# ## Keep the body, and replace the head
#
# - The *body* turns a photo into 512 numbers, called *features*. They are useful for nearly any photo.
# - The *head* turns features into a score for each class. It knows the wrong classes.
#
# ---
#
# The head is one linear layer. A few dozen photos are enough to train it.

# %% [markdown]
# Unless your classes happen to be among ImageNet's, it cannot name them. The network has two parts. Its
# *body* turns a photo into 512 numbers, called *features*, that describe shapes and textures. Its last
# layer, the *head*, turns those into a score for each of ImageNet's 1,000 classes.
#
# The body is useful for nearly any photo. Only the head has the wrong vocabulary, and it is one linear
# layer, which a few dozen photos are enough to train.
#
# ## The fix
#
# ### The usual recipe
#
# To get more out of each photo, training takes a different random window of it every time, and mirrors
# half of them. Here is that recipe in plain torchvision. `with_transform` runs it on each image as it is
# fetched (lesson 04), and `portable` lets the result go to workers on any system (lesson 06).


# %% [markdown] tags=["slide", "fix"]
# ## The usual recipe: random to train, fixed to test
#
# `to_input` makes a float tensor, and normalises it as the ResNet's own photos were.
#
# ---
#
# `photo_loader` does the same in threads, and keeps the decoded photos in a cache.


# %% tags=["nbval-ignore-output", "slide-code", "slide-output"] excerpt=["recipe = v2", "centre = v2"]
def transformed(split, limit, steps):
    def apply(rows):
        rows["image"] = [steps(image) for image in rows["image"]]
        return rows

    return portable(load_photos(account, split, limit=limit).with_transform(apply))


recipe = v2.Compose([to_rgb, v2.RandomResizedCrop(SIZE), v2.RandomHorizontalFlip(), to_input])
centre = v2.Compose([to_rgb, v2.Resize(SIZE[0]), v2.CenterCrop(SIZE), to_input])  # for testing
plain_loader = DataLoader(transformed(TRAIN_ON, most, recipe), batch_size=8, shuffle=True)
plain_test_loader = DataLoader(transformed(HELD_OUT, most_scored, centre), batch_size=8)
describe(next(iter(plain_loader)))

# %% [markdown]
# One good batch says little about the rest. Before any training, let `diagnose` (lesson 09) look further, and compare
# the two parts. It names any file that it cannot read: delete that or export it again, and run from the settings. `samples=None` makes it open every one.
# Read what it did *not* examine too.

# %% tags=["nbval-ignore-output"]
diagnose(plain_loader, validation=plain_test_loader)

# %% [markdown]
# Then let `profile` (lesson 07) say where the time goes. The course's photos are small, so no step stands out. With large photos, most of it goes on opening them, which a cache does only once.

# %% tags=["nbval-ignore-output"]
profile(plain_loader)

# %% [markdown]
# ### The same, faster
#
# Our `photo_loader`s do that recipe in threads, and keep the decoded photos in a cache. The one for
# testing has **no randomness**, so that a score can be repeated.

# %%
train_loader, test_loader = loaders_at(SIZE)

# %% [markdown]
# Always look at what the model will be given. This is one photo in six epochs.

# %% [markdown] tags=["slide", "fix"]
# ## Look at what the model will be given
#
# ---
#
# Does a mirror image keep its label? If not, set `FLIP = False`.
#
# Do most crops show the subject? If not, set `CROP = "center"`.

# %% tags=["nbval-ignore-output", "slide-output"] alt="Six different crops of one photo, some close up and some mirrored."
one_photo = photo_loader(account, SIZE, 1, split=TRAIN_ON, limit=1, **random_views)
views = [batch.image[0] for _ in range(6) for batch in one_photo]
show_images(views, "One photo, as training sees it", [f"epoch {n}" for n in range(6)])

# %% [markdown]
# Ask two things of your own photos. Does a mirror image keep its label? It does not for text or for road
# signs, so for those set `FLIP` to `False`. And do most windows still show the subject? A few that miss it do little harm. If many do, set
# `CROP` to `"center"`.
#
# ### Exercise 1: undo the normalising
#
# We left `normalize` out of that loader, because normalised pixels have the wrong colours when drawn. To look at a
# real training batch, you must undo it. `images` is `[B, 3, H, W]`, and `mean` and `std` are lists of three
# numbers. Return the pixels from 0 to 1 again, on the same device, and leave `images` as it was.


# %% tags=["exercise"]
def undo_normalising(images, mean, std):
    # BEGIN ANSWER
    mean = torch.tensor(mean, device=images.device)[:, None, None]
    std = torch.tensor(std, device=images.device)[:, None, None]
    return images * std + mean
    # END ANSWER


check("13-undo", undo_normalising)

# %% [markdown]
# ### Train a new head
#
# We will not change the body yet, so it gives the same features whenever it sees the same pixels. That allows
# a large saving: run the slow body **once** for each view, and keep the features. We take the centre of each
# training photo and, if there are not many, two random windows as well.


# %% [markdown] tags=["slide", "fix"]
# ## Run the slow body once, and keep the features
#
# We take three views of each photo: its centre, and two random crops.


# %% tags=["slide-code"] excerpt=["def body_of", "return body"]
def body_of(network):
    body = copy.deepcopy(network)
    body.fc = nn.Identity()  # ResNets call their head fc, and Identity does nothing
    return body


@torch.no_grad()
def features_from(body, loaders):
    features = []
    labels = []
    for loader in loaders:
        for batch in progress(loader, "Features"):
            features.append(body(batch.image))
            labels.append(batch.label)
    return torch.cat(features), torch.cat(labels)


# %% tags=["nbval-ignore-output", "training", "slide-code", "slide-output"] excerpt=["view_features, view_labels =", "view_features, view_labels ="]
centres = photo_loader(account, SIZE, 32, split=TRAIN_ON, limit=most, crop="center", **shared)
view_loaders = [centres, train_loader, train_loader] if len(train.paths) < 1000 else [centres]
if pretrained:
    view_features, view_labels = features_from(body_of(resnet), view_loaders)
    print("A row of features for each view:", view_features.shape)

# %% [markdown]
# Features are so small that the head can see all of them in every step, and it trains in a moment.
# `weight_decay` keeps its weights small, which helps when photos are few. Then it takes the old head's place.


# %% [markdown] tags=["slide", "fix"]
# ## Train a new head on those features
#
# ---
#
# With a GPU, go on to *fine-tune*: train the body too, with a small learning rate.


# %% tags=["slide-code"]
def with_new_head(network, features, labels):
    head = nn.Linear(features.shape[1], len(classes)).to(device)
    optimiser = torch.optim.AdamW(head.parameters(), lr=0.01, weight_decay=1.0)
    losses = []
    for _ in range(200):
        loss = F.cross_entropy(head(features), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    adapted = copy.deepcopy(network)
    adapted.fc = head
    return adapted.eval(), losses


# %% tags=["nbval-ignore-output", "training"]
torch.manual_seed(SEED)
if pretrained:
    start, head_losses = with_new_head(resnet, view_features, view_labels)
    print("The new head:", start.fc)

# %% [markdown]
# ### On a GPU, train the whole network
#
# *Fine-tuning* lets the body adapt as well, with a small learning rate so that it keeps what it knows. It
# helps most when your photos are unlike everyday ones. It is several times the work, so `FINE_TUNE`
# is on only with an NVIDIA GPU, unless you set it.

# %% tags=["nbval-ignore-output", "training"]
if not pretrained:
    model = from_scratch
    losses = scratch_losses
elif FINE_TUNE:
    model, losses = train_whole(start, train_loader, epochs=8, learning_rate=3e-4)
else:
    model = start
    losses = head_losses
    print("Skipped without CUDA: fine-tuning. The model is the pretrained body with our head.")

# %% [markdown]
# ## The proof
#
# ### Are the held-out photos really new?
#
# `survey` kept identical files on one side. But a resized copy is a different file, and so is the next frame
# of a video. The model has in effect trained on such a *near copy*, so scoring it overestimates the model (lesson 10).
#
# To find them, we measure from each held-out photo's features to the nearest training photo's. Some sets are
# more varied than others, so we divide by the usual distance to that class. Then 0 is the same picture, and 1 is
# no nearer than any other of its class.


# %%
def nearest_in_training(held_out_features, training_features):
    distances = torch.cdist(held_out_features.cpu(), training_features.cpu())
    smallest, rows = distances.min(dim=1)
    usual = []
    for to_each, row in zip(distances, rows):
        same_class = centres.labels == centres.labels[row]
        usual.append(to_each[same_class].quantile(0.5))  # the median
    return smallest / torch.stack(usual).clamp(min=1e-6), rows


# %% [markdown]
# The features often recognise a photo that was cropped or turned a little. But they describe fine texture
# too, which shrinking destroys. So we also compare the pixels of tiny versions, and keep the smaller distance.


# %%
def tiny_pixels(images):
    tiny = F.adaptive_avg_pool2d(images, 16)
    return (tiny + tiny.flip(3)).flatten(1)  # the same for a photo and its mirror image


# %% tags=["nbval-ignore-output", "training"]
training_pixels, _ = features_from(tiny_pixels, [centres])
held_out_pixels, _ = features_from(tiny_pixels, [test_loader])
distance, nearest = nearest_in_training(held_out_pixels, training_pixels)
distance = 2 * distance  # different photos can have similar colours, so ask for a closer match
if pretrained:
    centre_features = view_features[: len(train.paths)]
    held_out_features, _ = features_from(body_of(resnet), [test_loader])
    by_features, rows = nearest_in_training(held_out_features, centre_features)
    nearest = torch.where(by_features < distance, rows, nearest)
    distance = torch.minimum(by_features, distance)
is_new = distance >= NEAR

# %% [markdown] tags=["slide", "proof"]
# ## Before you score: are the held-out photos really new?
#
# A near copy would raise the score. These are the closest pairs: 0 is a copy.

# %% tags=["nbval-ignore-output", "slide-output"] alt="Five held-out photos with their distances, each above the training photo that is nearest to it."
closest = distance.argsort()[:5].tolist()
upper = [thumbnail(test.paths[i]) for i in closest]
lower = [thumbnail(train.paths[nearest[i]]) for i in closest]
verdicts = [f"{'new' if is_new[i] else 'near copy'}: {distance[i]:.2f}" for i in closest]
title = "Held-out photos (above), and the nearest training photo (below)"
show_images(upper + lower, title, verdicts, columns=len(closest))

# %% tags=["nbval-ignore-output"]
new_paths = list(itertools.compress(test.paths, is_new))
print(f"Near copies, which are not scored: {(~is_new).sum()} of {len(is_new)} held-out photos")
for i in closest:
    if not is_new[i]:
        print(f"  {Path(test.paths[i]).name!r} is like {Path(train.paths[nearest[i]]).name!r}")
assert new_paths, (
    "Nothing new is held out: every held-out photo is a near copy of a training photo. Set GROUPS, "
    "or add different photos. If the pairs above are not copies, lower NEAR."
)

# %% [markdown]
# A distance below `NEAR` makes a near copy. Trust your eyes over the number: if a pair marked *new* is one photo
# twice, raise `NEAR`. If a *near copy* is not, lower it.
#
# This check misses some copies, and it cannot know that two different shots show one patient or one pet. For
# those, the fix is to split by group. Set `GROUPS` (the `groups` of `survey`) to a CSV column, or to a pattern
# that finds the group in a path. With `r"(cat\d+)_"`, `cat7_a.jpg` and `cat7_b.jpg` stay on one side.
#
# ### How good is it?
#
# From here on, only the new photos count. A score means little alone, so we set it beside the network
# that was trained from scratch, and beside always guessing the commonest class.

# %% tags=["nbval-ignore-output"]
probabilities = probabilities_from(model, test_loader)[is_new]
confidence, predicted = probabilities.max(dim=1)
actual = test_loader.labels[is_new]
accuracy = (predicted == actual).float().mean().item()
scratch_accuracy = scratch_is_right[is_new].float().mean().item()
chance = actual.bincount().max().item() / len(actual)

middle = (accuracy * len(actual) + 2) / (len(actual) + 4)  # explained in Going further
margin = 2 * (middle * (1 - middle) / (len(actual) + 4)) ** 0.5
print(f"accuracy {accuracy:.0%}, from {len(actual)} new photos")
print(f"probably between {max(0, middle - margin):.0%} and {min(1, middle + margin):.0%}")

# %% [markdown]
# The ResNet is also a larger network, with larger pictures. To see that it is the *pretraining* that
# helps, on the course's photos we change that alone, and train the same head on a ResNet-18 with random weights.


# %% [markdown] tags=["slide", "predict"]
# ## Is it the pretraining that helps, or the larger network?
#
# We train the same head on a ResNet-18 with random weights.
#
# ---
#
# The pretraining. With random weights, the ResNet is far behind.


# %% tags=["nbval-ignore-output", "training", "slide-output"] alt="The pretrained model's held-out accuracy is far above that of the same network with random weights, of the small network from scratch, and of guessing."
def accuracy_of(network):
    answers = probabilities_from(network, test_loader)[is_new].argmax(dim=1)
    return (answers == actual).float().mean().item()


scores = {"commonest class": chance, "small, from scratch": scratch_accuracy}
curves = {}
if pretrained and PHOTOS is None:
    torch.manual_seed(SEED)
    blank = torchvision.models.resnet18().to(device, memory_format=torch.channels_last).eval()
    blank_features, blank_labels = features_from(body_of(blank), view_loaders)
    rival, curves["random weights"] = with_new_head(blank, blank_features, blank_labels)
    scores["random weights"] = accuracy_of(rival)
    if model is not start:  # fine-tuning is a second change, so show the score before it too
        scores["pretrained, head only"] = accuracy_of(start)
    expect_result(
        accuracy > max(scratch_accuracy, scores["random weights"]) + 0.1, "pretraining helps"
    )
scores["your model"] = accuracy
curves["your model"] = losses
plot_comparison(curves, scores, "Your classifier", "held-out accuracy")

# %% [markdown]
# ### What does it get wrong?
#
# A *confusion matrix* has a row for each true class and a column for each answer. Right answers lie on
# the diagonal. A large number anywhere else is a pair of classes that the model mixes up.

# %% [markdown] tags=["slide", "proof"]
# ## Which classes does it mix up?
#
# In a *confusion matrix*, right answers lie on the diagonal.

# %% tags=["nbval-ignore-output", "slide-output"] alt="A confusion matrix, with most photos on its diagonal."
confusion = torch.zeros(len(classes), len(classes), dtype=torch.int64)
for truth, answer in zip(actual, predicted):
    confusion[truth, answer] += 1
plot_confusion(confusion, classes, "Held-out photos")
untested = [name for name, row in zip(classes, confusion) if not row.any()]
if untested:
    print("No held-out photo, so nothing is known about:", untested)

# %% [markdown]
# Now the photos whose own label got the least probability. Read them with suspicion in both directions:
# when a model is sure and "wrong", it is often the label that is.
# The model sees only the centre square of each photo, so look
# for a subject that is near an edge.

# %% [markdown] tags=["slide", "proof"]
# ## Look at the worst answers
#
# ---
#
# Is the label wrong? Is the subject near an edge? The model sees only the centre square.

# %% tags=["nbval-ignore-output", "slide-output"] alt="The five held-out photos that the model did worst on, with its answer and their label."
worst = probabilities[range(len(actual)), actual].argsort()[:5].tolist()
show_images(
    [thumbnail(new_paths[i]) for i in worst],
    "The five worst answers",
    [f"is {classes[actual[i]]}\nsays {classes[predicted[i]]} {confidence[i]:.0%}" for i in worst],
)

# %% [markdown]
# ### Exercise 2: a score for each class
#
# Accuracy can hide a rare class that is never found. A class's *recall* is the share of its own photos that
# got the right answer. From a matrix like the one above, return a float tensor with each class's recall. A
# class with no photos should get `nan`, which is what a tensor gives for 0 / 0.


# %% tags=["exercise"]
def recall_of(confusion):
    # BEGIN ANSWER
    return confusion.diagonal() / confusion.sum(dim=1)
    # END ANSWER


check("13-recall", recall_of)

# %% [markdown]
# ### Save more than the weights
#
# Weights turn one tensor into another. They do not say how a photo becomes the first, or what the second
# means. A program that guesses either raises nothing, and is just wrong more often. So the size, the
# normalising and the class names go in the same file. Each run gets a new folder, so that no earlier model
# is lost.

# %% [markdown] tags=["slide", "fix"]
# ## Save more than the weights
#
# Weights do not say how to prepare a photo, or what the answer means.
#
# ---
#
# A program that guesses raises nothing. It is just wrong more often.

# %% tags=["nbval-ignore-output", "slide-code"] excerpt=["checkpoint = {", "torch.save"]
candidates = (Path("saved-models", f"classifier-{n}") for n in itertools.count(1))
folder = next(path for path in candidates if not path.exists())
folder.mkdir(parents=True)
checkpoint = {
    "network": "resnet18" if pretrained else "small",
    "weights": {name: tensor.cpu() for name, tensor in model.state_dict().items()},
    "classes": classes,
    "preprocessing": {"crop": "center", "size": SIZE, "mean": MEAN, "std": STD},
}
torch.save(checkpoint, folder / "model.pt")
print("Saved", folder / "model.pt")

# %% [markdown]
# That holds only tensors and plain values, which `torch.load` opens without running any code from the file.
# To use it takes three steps: build the network, prepare the photo as `test_loader` did, and name the
# answer. The course's `open_rgb` opens a file as the loader does. A plain `convert("RGB")` would leave a
# phone's photo sideways, turn a 16-bit scan white, and hide a black drawing on a transparent ground.


# %%
def build(saved):
    count = len(saved["classes"])
    if saved["network"] == "resnet18":
        network = torchvision.models.resnet18(num_classes=count)
    else:  # the small network, written out: BatchNorm layers rescale what passes through them
        shapes = [(3, 24, 2), (24, 48, 2), (48, 64, 2), (64, 64, 1)]
        convolutions = [nn.Conv2d(a, b, 3, stride, 1, bias=False) for a, b, stride in shapes]
        blocks = [nn.Sequential(c, nn.BatchNorm2d(c.out_channels), nn.ReLU()) for c in convolutions]
        network = nn.Sequential(
            *blocks, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, count)
        )
    network.load_state_dict(saved["weights"])
    return network.eval()


# %%
def prepare(path, settings):
    height, width = settings["size"]
    with Image.open(path) as file:
        # draft makes a large JPEG decode at a smaller size, as it does in the loader
        is_jpeg = file.draft(None, (2 * width, 2 * height)) is not None
        image = ImageOps.exif_transpose(file).convert("RGB") if is_jpeg else open_rgb(path)
    pixels = v2.functional.to_image(image)
    side = min(image.size)
    top = (image.height - side) // 2
    left = (image.width - side) // 2
    square = v2.functional.resized_crop(pixels, top, left, side, side, [height, width])
    return v2.functional.normalize(square / 255, settings["mean"], settings["std"])


# %%
@torch.no_grad()
def main(paths):
    saved = torch.load(Path(__file__).with_name("model.pt"))
    network = build(saved)
    status = 0
    for path in paths:
        try:
            image = prepare(path, saved["preprocessing"])
        except Exception as error:  # a damaged file can raise almost anything
            print(f"{path}: cannot be read ({error})", file=sys.stderr)
            status = 1
            continue
        chances = network(image[None]).softmax(1)[0]
        print(f"{path}: {saved['classes'][chances.argmax()]} {chances.max():.0%}")
    return status


# %% [markdown]
# ### Use it from another program
#
# We write those functions and `open_rgb` to `predict.py`, which then needs nothing from the course.

# %% tags=["nbval-ignore-output"]
imports = """import sys
from pathlib import Path
import torch
import torchvision
from PIL import Image, ImageOps
from torch import nn
from torchvision.transforms import v2
"""
ending = """if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # so that any name can be printed
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else "Usage: python predict.py PHOTO ...")
"""
pixel_code = inspect.getsource(inspect.getmodule(open_rgb))
parts = [pixel_code, imports, *map(inspect.getsource, (build, prepare, main)), ending]
(folder / "predict.py").write_text("\n\n".join(parts), encoding="utf-8")
print("Saved", folder / "predict.py")

# %% [markdown]
# The real test is a fresh Python process, which knows nothing of this notebook. We run it on a held-out photo.

# %% [markdown] tags=["slide", "proof"]
# ## A fresh process gives the same answer
#
# The lesson writes `predict.py` beside the model. We run it on a held-out photo.
#
# ---
#
# Copy that folder to any machine with torch and torchvision, and run `python predict.py a.jpg`.

# %% tags=["nbval-ignore-output", "slide-output"]
photo = Path(new_paths[0])
command = [sys.executable, "-X", "utf8", folder.absolute() / "predict.py", photo.name]
reply = subprocess.check_output(command, cwd=photo.parent, encoding="utf-8").strip()
print("predict.py says:", reply)
print(f"this notebook says: {classes[predicted[0]]} {confidence[0]:.0%}")
if PHOTOS is None:
    expect_result(f": {classes[predicted[0]]} " in reply, "predict.py agrees with the notebook")

# %% [markdown]
# The two should agree. That folder is your classifier. Copy it to any machine with torch and torchvision, and run
# `python predict.py a.jpg b.jpg` in it. It prints a line for each photo, and names any that it cannot read.
#
# ### Exercise 3: bug hunt
#
# A colleague wrote their own version. It raises nothing, yet a model that scored well in the notebook gives
# poor answers. `network` has just been built and given its weights, `pixels` is one `uint8` photo
# `[3, H, W]` of the right size, and `saved` is a dict like our `checkpoint`. There are three bugs.


# %% [markdown] tags=["slide", "exercise"]
# ## Bug hunt: good in the notebook, poor in the program
#
# `network` has just been built and given its weights. `pixels` is one `uint8` photo of the right size.
#
# ---
#
# There are three bugs, and none raises an error (exercise 3).


# %% tags=["slide-code"]
def buggy_classify(network, pixels, saved):
    settings = saved["preprocessing"]
    image = v2.functional.normalize(pixels.float(), settings["mean"], settings["std"])
    with torch.no_grad():
        best = network(image[None]).argmax().item()
    return sorted(saved["classes"])[best]


# %% [markdown]
# Return the name of the photo's class.


# %% tags=["exercise"]
def classify(network, pixels, saved):
    # BEGIN ANSWER
    settings = saved["preprocessing"]
    image = v2.functional.normalize(pixels / 255, settings["mean"], settings["std"])
    with torch.no_grad():
        best = network.eval()(image[None]).argmax().item()
    return saved["classes"][best]
    # END ANSWER


check("13-classify", classify)

# %% [markdown] tags=["slide", "recap"]
# ## Start pretrained, and test on new photos

# %% [markdown] tags=["slide-table"]
# ## Recap
#
# | Symptom | Cause | Fix |
# | --- | --- | --- |
# | a poor score from few photos | too few to learn to see from | a pretrained body and a new head |
# | a high score, and poor answers on new photos | near copies on both sides of the split | look at the nearest pairs, and split by `groups` |
# | the score changes each time you measure it | random crops in testing | `crop="center"`, and no flip |
# | good in the notebook, poor in your program | another size or normalising, or no `eval()` | save the preprocessing, and test in a fresh process |
# | sure of itself, with the names mixed up | another order of classes | one list of classes, saved with the weights |
#
# Read on: [transfer learning](https://docs.pytorch.org/tutorials/beginner/transfer_learning_tutorial.html),
# [mixed precision](https://docs.pytorch.org/docs/stable/amp.html) and
# [saving models](https://docs.pytorch.org/tutorials/beginner/saving_loading_models.html).
#
# ## Going further
#
# ### How far can you trust the score?
#
# Other held-out photos would have given another score. The range that we printed with it holds the true accuracy
# about 19 times in 20, and narrows as the photos grow in number. It first adds two right answers and two wrong
# ones, which keeps a perfect score on a few photos from looking certain.
#
# The range assumes that you look once. Each time you change a setting because of this score, the score becomes
# more of an overestimate. So if you have both `val` and `test`, set `HELD_OUT` to `"val"` while you experiment, and
# keep `test` for one last look.
#
# ### If it is not good enough
#
# | What you see | Try |
# | --- | --- |
# | the worst answers have wrong labels | fix the labels: it is the cheapest gain there is |
# | one class has a low recall | more photos of it, or a sampler that shows them more often |
# | the subject is small, or near an edge | crop the photos to it first, or use a detector (lesson 02) |
# | X-rays, drawings or other pictures unlike ImageNet's | `FINE_TUNE = True`, even on a CPU |
#
# The model always picks one of your classes, even for a photo of something else, and it may be very sure. If
# that can happen, give it a class called "other".

# %% [markdown] tags=["instructor"]
# ## Misconceptions to expect
#
# - "I need thousands of photos and a GPU." A new head needs neither.
# - "The weights are the model." Without the preprocessing and the class list they cannot be used.
# - "90% sure means right nine times in ten." Nothing in training promises that. Count it on the held-out photos.
#
# ## Questions for the room
#
# - From your contact sheet alone, what shortcut could a model take?
# - Are your nearest pairs copies? What do they share that could be a group?
# - Would a mirror or a close crop change any of your labels?
# - Of your five worst answers, how many are the model's fault?
#
# ## Where people get stuck
#
# - Ask people to bring at least 30 photos of each class, as JPEG. Phones often save HEIC, which is not read.
# - On Windows, write the path with forward slashes, or as `r"C:\Users\..."`.
# - Fetch the model before class, with `python -m course_utils check --fetch-model`.
# - Exercise 3: the missing `eval()` is the last bug to be found.
