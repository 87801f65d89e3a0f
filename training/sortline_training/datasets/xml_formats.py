"""Pascal VOC, with a file for each picture, and CVAT for images, with one for all."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from sortline_training.datasets.files import files_under, plain_name
from sortline_training.datasets.sheets import (
    Box,
    Mark,
    Reading,
    Sheet,
    around,
    number,
    read_text,
    read_xml,
    size_or_none,
    split_in,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Sequence[Path], root: Path) -> Reading:
    reading = Reading()
    listed = _image_sets(root, reading)
    for file in files:
        with reading.noting(file):
            top = read_xml(file)
            # Files get renamed in pairs, and <filename> is left as it was.
            names = [file.name, *filter(None, [top.findtext("filename", "").strip()])]
            size = size_or_none(*(top.findtext(f"size/{side}", "").strip() for side in ("width", "height")))
            split = listed.get(plain_name(file.stem)) or split_in(str(file.parent.relative_to(root)))
            sheet = Sheet(file, names, size, split)
            reading.sheets.append(sheet)
            for thing in top.findall("object"):  # and not an object's <part>s, such as a head
                with reading.noting(file, thing.attrib["at"]):
                    box = around([thing.findtext(f"bndbox/{corner}") for corner in _CORNERS])
                    difficult = thing.findtext("difficult", "").strip().lower() in ("1", "true")
                    sheet.marks.append(Mark(thing.findtext("name", ""), box, thing.attrib["at"], difficult))
    return reading


def _image_sets(root: Path, reading: Reading) -> dict[str, str]:
    lists = {
        path.name.lower(): path
        for path in files_under(root.parent / "ImageSets" if root.name.lower() == "annotations" else root)
        if path.parent.name.lower() == "main"
    }
    listed: dict[str, str] = {}
    for name, split in (("trainval", "train"), ("test", "test"), ("train", "train"), ("val", "val")):
        if path := lists.get(f"{name}.txt"):
            with reading.noting(path):
                listed |= dict.fromkeys((plain_name(line.strip()) for line in read_text(path).splitlines()), split)
    return listed


def read_cvat(files: Sequence[Path], root: Path) -> Reading:
    reading = Reading()
    for file in files:
        with reading.noting(file):
            top = read_xml(file)
            if top.find("track") is not None:
                raise ValueError("holds video tracks; export it as 'CVAT for images'")
            reading.types += [name.text.strip() for name in top.findall("meta//label/name") if name.text]
            for image in top.findall("image"):
                with reading.noting(file, image.attrib["at"]):
                    split = split_in(image.get("subset") or str(file.relative_to(root)))
                    size = size_or_none(image.get("width"), image.get("height"))
                    reading.sheets.append(Sheet(file, [image.attrib["name"]], size, split, image.attrib["at"]))
                    _read_shapes(image, reading.sheets[-1], reading)
    return reading


def _read_shapes(image: Element, sheet: Sheet, reading: Reading) -> None:
    for shape in image:
        place = shape.attrib["at"]
        with reading.noting(sheet.file, place):
            if box := _cvat_box(shape):
                sheet.marks.append(Mark(shape.attrib["label"], box, place))
            elif shape.tag != "tag":
                reading.warn(sheet.file, place, f"a {shape.tag} outlines no part, and is left out")


def _cvat_box(shape: Element) -> Box | None:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    turn = math.radians(number(shape.get("rotation", 0)))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    if shape.tag == "polygon":
        return around(shape.attrib["points"].replace(";", ",").split(","))
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "box":
        x0, y0, x1, y1 = around(values("xtl", "ytl", "xbr", "ybr"))
        x, y, a, b = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2
        across, down = a * cos + b * sin, a * sin + b * cos
    elif shape.tag == "ellipse":
        x, y, a, b = values("cx", "cy", "rx", "ry")
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        return None
    return x - across, y - down, x + across, y + down
