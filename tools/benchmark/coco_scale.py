"""python -m tools.benchmark.coco_scale: load_detection against pycocotools, on generated files."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

TRAIN2017 = 118_000, 860_000
# Each reader runs in a new process, and its imports are left out of its time and memory.
PROGRAM = """
import resource, sys, time
from pycocotools.coco import COCO
from course_utils.data import load_detection
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
before, started = peak(), time.perf_counter()
loaded = {reader}(sys.argv[1])
seconds, megabytes, started = time.perf_counter() - started, peak() - before, time.perf_counter()
for index in range(500 * ({reader} is load_detection)):
    loaded[index * len(loaded) // 500]
print(seconds, megabytes, (time.perf_counter() - started) * 2)
"""


def write_coco(folder: Path, images: int, objects: int) -> Path:
    """A file with COCO's fields and an outline for each object. Every image is one small JPEG."""
    rng = random.Random(0)
    Image.new("RGB", (64, 48)).save(folder / "one.jpg")
    with (folder / "instances.json").open("w", encoding="utf-8") as file:
        records = [
            {"id": n, "file_name": "one.jpg", "width": 64, "height": 48} for n in range(images)
        ]
        categories = [{"id": n, "name": str(n)} for n in range(80)]
        file.write(json.dumps({"images": records, "categories": categories})[:-1])
        for n in range(objects):
            outline = [round(rng.uniform(0, 640), 2) for _ in range(50)]
            record = {"id": n, "image_id": rng.randrange(images), "category_id": n % 80}
            shape = {"bbox": [1.5, 2.5, 30.5, 20.5], "area": 625.25, "iscrowd": 0}
            file.write(", " if n else ', "annotations": [')
            file.write(json.dumps(record | shape | {"segmentation": [outline]}))
        file.write("]}")
    return folder / "instances.json"


def _measure(reader: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", PROGRAM.format(reader=reader), str(path)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()[-3:]]


def main() -> None:
    print("| Images | Objects | Load | Memory | Load ratio | Memory ratio | A sample |")
    print("| ---: " * 7 + "|")
    for share in (10, 1):
        images, objects = (count // share for count in TRAIN2017)
        with tempfile.TemporaryDirectory() as folder:
            path = write_coco(Path(folder), images, objects)
            ours, theirs = _measure("load_detection", path), _measure("COCO", path)
        print(
            f"| {images:,} | {objects:,} | {ours[0]:.1f} s | {ours[1]:,.0f} MB | "
            f"{ours[0] / theirs[0]:.2f}x | {ours[1] / theirs[1]:.2f}x | {ours[2]:.2f} ms |"
        )


if __name__ == "__main__":
    main()
