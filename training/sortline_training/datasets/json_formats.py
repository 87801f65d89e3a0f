"""COCO, with one file for many pictures, and LabelMe, with one for each."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortline_training.datasets.sheets import (
    Box,
    Mark,
    Reading,
    Sheet,
    around,
    number,
    read_json,
    size_or_none,
    split_in,
)


def read_coco(files: Sequence[Path], root: Path) -> Reading:
    reading = Reading()
    # COCO's own download holds the same people again, with their keypoints.
    for file in [path for path in files if not path.name.startswith("person_keypoints")] or files:
        with reading.noting(file):
            content = read_json(file)
            types = {str(category["id"]): str(category["name"]).strip() for category in content["categories"]}
            split = split_in(str(file.relative_to(root)))
            sheets: dict[str, Sheet] = {}
            for row, image in enumerate(content["images"], 1):
                with reading.noting(file, f"image {row}"):
                    size = size_or_none(image.get("width"), image.get("height"))
                    sheet = Sheet(file, [image["file_name"]], size, split, f"image {row}")
                    if sheets.setdefault(str(image["id"]), sheet) is not sheet:
                        raise ValueError(f"the id {image['id']} is used twice")
            for row, note in enumerate(content["annotations"], 1):
                with reading.noting(file, f"annotation {row}"):
                    image, category = str(note["image_id"]), str(note["category_id"])
                    if image not in sheets or category not in types:
                        raise ValueError(f"image_id {image} or category_id {category} is not listed")
                    mark = Mark(
                        types[category], _coco_box(note), f"annotation {row}", bool(number(note.get("iscrowd") or 0))
                    )
                    sheets[image].marks.append(mark)
            reading.sheets += sheets.values()
            # Roboflow lists a parent category that no box has.
            used = {mark.type for sheet in sheets.values() for mark in sheet.marks}
            reading.types += [name for name in types.values() if name in used]
    return reading


def _coco_box(note: dict[str, Any]) -> Box:
    if not note.get("bbox"):
        return around([value for polygon in note["segmentation"] for value in polygon])
    x, y, width, height = map(number, note["bbox"])
    return around([x, y, x + width, y + height])


def read_labelme(files: Sequence[Path], root: Path) -> Reading:
    reading = Reading()
    for file in files:
        with reading.noting(file):
            content = read_json(file)
            names = [file.name, *filter(None, [content.get("imagePath")])]
            size = size_or_none(content.get("imageWidth"), content.get("imageHeight"))
            sheet = Sheet(file, names, size, split_in(str(file.parent.relative_to(root))))
            reading.sheets.append(sheet)
            marks: dict[object, Mark] = {}
            for row, shape in enumerate(content["shapes"], 1):
                with reading.noting(file, f"shape {row}"):
                    if not (box := _labelme_box(shape)):
                        reading.warn(file, f"shape {row}", f"a {shape['shape_type']} outlines no part, and is left out")
                        continue
                    # Shapes of one label and group are the visible pieces of one part.
                    key = row if shape.get("group_id") is None else (shape["label"], shape["group_id"])
                    box = around([*box, *marks[key].box]) if key in marks else box
                    marks[key] = Mark(str(shape["label"]), box, f"shape {row}")
            sheet.marks = list(marks.values())
    return reading


def _labelme_box(shape: dict[str, Any]) -> Box | None:
    kind = shape.get("shape_type") or "polygon"
    if kind in ("point", "points", "line", "linestrip"):
        return None
    coordinates = [number(value) for point in shape["points"] for value in point]
    if kind == "circle":
        x, y, rim_x, rim_y = coordinates
        radius = math.hypot(rim_x - x, rim_y - y)
        return x - radius, y - radius, x + radius, y + radius
    return around(coordinates)
