"""Small COCO files."""

import json

from tests.data.pictures import picture


def box(bbox=(4, 5, 10, 20), image_id=1, category_id=1, **more):
    return {"bbox": list(bbox), "image_id": image_id, "category_id": category_id, **more}


def record(id=1, file_name="a.png", width=48, height=32):
    return {"id": id, "file_name": file_name, "width": width, "height": height}


def coco_writer(folder):
    """A function that writes a file with one box on `a.png`, or with the parts that it is given."""
    picture().save(folder / "a.png")

    def write(encoding="utf-8", **parts):
        document = {"images": [record()], "categories": [{"id": 1, "name": "é"}]}
        document |= {"annotations": [box()], **parts}
        (folder / "coco.json").write_text(json.dumps(document, ensure_ascii=False), encoding)
        return folder / "coco.json"

    return write
