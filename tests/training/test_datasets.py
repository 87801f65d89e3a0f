import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture, write_picture
from sortline_training.collage import Variation
from sortline_training.datasets import open_dataset
from sortline_training.datasets.checking import check
from sortline_training.datasets.yolo import parse_line
from sortline_training.material import prepare_material

# Every set here has a picture of 100 x 50, with one part from (40, 15) to (60, 35).
YAML = "train: train/images\nnames: [NO, 010, 磁瓦]\n"
ROW = "2 0.5 0.5 0.2 0.4\n"
BOX = "<bndbox><xmin>40</xmin><ymin>15.0</ymin><xmax>60</xmax><ymax>35</ymax></bndbox>"


def yolo(yaml=YAML, row=ROW, picture="train/images/a.jpg", label="train/labels/a.txt"):
    return {"data.yaml": yaml, picture: None, label: row}


def voc(inner=BOX, size=(100, 50), name="a.xml"):
    about = "<filename>D:\\old\\A.JPG</filename><size><width>{}</width><height>{}</height></size>".format(*size)
    text = f"<annotation>{about}\n<object><name>磁瓦</name>{inner}</object></annotation>"
    return {f"Annotations/{name}": text, "JPEGImages/a.jpg": None}


def cvat(shape):
    text = f'<annotations>\n<image name="x/a.jpg" width="100" height="50">\n{shape}</image></annotations>'
    return {"annotations.xml": text, "images/a.jpg": None}


def coco(**note):
    content = {
        "images": [{"id": 7, "file_name": "C:\\Users\\x\\a.jpg", "width": 100, "height": 50}],
        "categories": [{"id": 0, "name": "parent"}, {"id": 3, "name": "磁瓦"}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": [40, 15, 20, 20]} | note],
    }
    return {"annotations/instances_train2017.json": json.dumps(content), "train2017/a.jpg": None}


def labelme(*shapes):
    shapes = [{"label": "磁瓦", "shape_type": kind, "points": points, "group_id": 1} for kind, points in shapes]
    return {"a.json": json.dumps({"imagePath": "..\\old.png", "shapes": shapes}), "a.png": None}


def write(folder, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            write_picture(folder / name, np.zeros((50, 100), np.uint8))
        else:
            (folder / name).write_text(text, encoding, newline=newline)
    return folder


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
@pytest.mark.parametrize(
    ("format_", "files"),
    [
        ("yolo", yolo()),
        ("yolo", yolo(row="\n2.0\t.5 0.5  2e-1 0.4 \n\n")),
        ("yolo", yolo(row="2 .4 .5 .5 .3 .6 .5 .5 .7")),
        ("yolo", yolo("Train: train\\images\nNames:\n  2: 磁瓦\n  0: NO\n  1: 010\n")),
        ("yolo", yolo(YAML.replace("train/", "../train/"))),
        ("yolo", yolo("path: C:\\gone\n" + YAML)),
        ("yolo", yolo(YAML.replace("train/", "/home/gone/set/train/"))),
        ("yolo", yolo(picture="train/images/第一.张.JPG", label="train/Labels/第一.张.TXT")),
        (
            "yolo",
            yolo(YAML.replace("train/images", "images/train"), ROW, "images/train/x/a.png", "labels/train/x/a.txt"),
        ),
        ("yolo", yolo(YAML.replace("train/images", "train"), ROW, "train/a.png", "train/a.txt")),
        ("yolo", yolo(YAML.replace("train/images", "train"))),
        ("yolo", yolo(YAML.replace("train/images", "train.txt")) | {"train.txt": "E:\\set\\train\\images\\a.jpg\n\n"}),
        ("yolo", {"classes.txt": "a\nb\n磁瓦\n\n", "images/a.1.png": None, "labels/a.1.txt": ROW, "README.txt": "Hi"}),
        ("darknet", {"obj.names": "a\nb\n磁瓦", "obj/a.jpg": None, "obj/a.txt": ROW, "train.txt": "data/obj/a.jpg"}),
        ("voc", voc()),
        ("voc", voc(name="renamed.XML", size=(0, 0))),
        ("voc", voc(f"<part><name>head</name>{BOX.replace('40', '50')}</part>{BOX}")),
        ("voc", voc(re.sub(r">([\d.]+)<", lambda n: f">{2 * float(n[1])}<", BOX), size=(200, 100))),
        ("cvat", cvat('<box label="磁瓦" xtl="40" ytl="15" xbr="60" ybr="35" rotation="90"/><tag label="x"/>')),
        ("cvat", cvat('<polygon label="磁瓦" points="40,20;50,15;60,35"/>')),
        ("cvat", cvat('<ellipse label="磁瓦" cx="50" cy="25" rx="10" ry="10"/>')),
        ("coco", coco()),
        ("coco", coco(iscrowd="0", image_id="7", bbox=["40", "15", "20", "20"])),
        ("coco", coco(bbox=[], segmentation=[[40, 20, 50, 15, 60, 35]])),
        ("labelme", labelme(("rectangle", [[60, 35], [40, 15]]))),
        ("labelme", labelme(("circle", [[50, 25], [56, 33]]))),
        ("labelme", labelme(("polygon", [[40, 15], [45, 15], [45, 20]]), ("rectangle", [[55, 30], [60, 35]]))),
    ],
)
def test_a_set_as_people_save_it(tmp_path, format_, files, saved):
    dataset = open_dataset(write(tmp_path, files, **saved))
    assert (dataset.format, dataset.problems) == (format_, [])
    ((index, *box),) = np.concatenate([example.labels for example in dataset.examples])
    assert (dataset.types[int(index)], box) == ("磁瓦", pytest.approx([0.4, 0.3, 0.6, 0.7]))


def test_type_names_stay_text(tmp_path):
    assert open_dataset(write(tmp_path, yolo())).types == ["NO", "010", "磁瓦"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (yolo(row=ROW + "3 .5 .5 .1 .1"), "a.txt, line 2: type 3 is not one of the 3"),
        (yolo(row="0 320 240 50 50"), "line 1: coordinates must be shares"),
        (yolo(row="0 0,5 0,5 0,1 0,1"), "line 1: expected a number, found '0,5'"),
        (yolo(row="0 .5 .5 .1 .1 .99"), "found 6 numbers"),
        (yolo(row=""), "holds no boxes"),
        (yolo(label="train/labels/b.txt"), "b.txt: has no picture"),
        (yolo("names: {0: a, 2: b}"), "numbered from 0 without gaps"),
        (yolo("names: [a, a]"), "lists the type 'a' twice"),
        (yolo("names: [a"), "not valid YAML"),
        (voc(BOX.replace("60", "")), "a.xml, line 2: expected a number"),
        (voc(size=(50, 50)), "is for a picture of 50 x 50"),
        (voc() | {"Annotations/b.xml": ""}, "b.xml: no element found"),
        (voc() | {"JPEGImages/a.jpg": "text"}, "not a readable picture"),
        (voc() | {"JPEGImages/a.png": None}, "its picture could be"),
        (voc() | labelme(), "several formats"),
        (coco(category_id=9), "annotation 1: image_id 7 or category_id 9 is not listed"),
        (cvat('<box label="a" xtl="1"/>'), "line 3: 'ytl' is missing"),
        ({"a.json": labelme()["a.json"]}, "with --images"),
        ({"set/x/y/a.jpg": None}, "holds no labels"),
    ],
)
def test_a_mistake_is_named(tmp_path, files, words):
    with pytest.raises(InputError, match=re.escape(words)):
        open_dataset(write(tmp_path / "a" / "b", files)).require_sound()


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        open_dataset(write(tmp_path, voc(), "gbk")).require_sound()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (yolo(row=ROW + "0 .5 .5 0 .1"), "line 2: the box has no area inside the picture, and is left out"),
        (yolo(row="0 .9 .5 .4 .1"), "line 1: the box sticks out"),
        (yolo(YAML + "test: test/images"), "'test/images' is not there"),
        (yolo() | {"train/images/b.jpg": None}, "b.jpg: has no label file, and counts as showing no part"),
        (yolo(YAML.replace("NO, 010", "Clamp, clmap_")), None),
        (yolo(YAML.replace("NO, 010", "scalpel, Scalpell")), "'scalpel' and 'Scalpell' may be one"),
        (yolo(YAML.replace("NO, 010", "magnet-tile-101, magnet-tile-102")), None),
        (yolo(YAML + "val: val") | {"val/b.png": None, "val/b.txt": ROW}, "b.png: is in val, and nearly the same as"),
        (voc() | {"JPEGImages/b.jpg": None}, "b.jpg: has no labels, and is left out"),
        (labelme(("point", [[1, 1]])), "shape 1: a point outlines no part"),
    ],
)
def test_nothing_is_left_out_silently(tmp_path, files, words):
    _, problems = check(open_dataset(write(tmp_path, files)), lambda _: None)
    assert [words in str(problem) and not problem.is_error for problem in problems] == ([True] if words else [])


@pytest.mark.parametrize("files", [voc(BOX + "<difficult>1</difficult>"), coco(iscrowd=1)])
def test_difficult_objects_and_crowds_are_counted_but_not_learnt(tmp_path, files):
    dataset = open_dataset(write(tmp_path, files))
    assert check(dataset, lambda _: None)[0]["boxes"] == 1
    assert (len(dataset.examples[0].labels), len(dataset.examples[0].ignored)) == (0, 1)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_follow_the_exif_turn_that_the_labelling_tool_ignored(tmp_path, orientation):
    write(tmp_path, voc(BOX.replace("40", "5").replace("15.0", "0")))
    stored, exif = np.zeros((50, 100), np.uint8), Image.Exif()
    stored[0:35, 5:60], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "JPEGImages" / "a.jpg", exif=exif)
    (example,) = open_dataset(tmp_path).examples
    rows, columns = (read_picture(example.path) > 128).nonzero()
    assert example.labels[0, 1:] * (50, 100, 50, 100) == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.1
    )


def test_a_made_split_keeps_twins_together_and_reads_sixteen_bits(tmp_path):
    rng = np.random.default_rng(0)
    write(tmp_path, {"classes.txt": "a\nb\nc"})
    for scene in range(20):
        for name in rng.integers(10**9, size=2):
            picture = rng.normal(60, 2, (96, 128))
            picture[30:60, 5 * scene : 5 * scene + 20] += 100
            write_picture(tmp_path / f"{name}-{scene}.png", (picture * 256).astype(np.uint16))
            write(tmp_path, {f"{name}-{scene}.txt": ROW})
    material = prepare_material(open_dataset(tmp_path), 128, Variation(), tmp_path / "a.work", lambda *_: None)
    splits = [material.learnt, material.held_out, material.val]
    assert [len(split) for split in splits] == [30, 2, 8]
    assert [len({example.path.stem.split("-")[1] for example in split}) for split in splits] == [15, 1, 4]
    assert np.median(read_picture(material.val[0].path)) == pytest.approx(60, abs=2)


@pytest.mark.parametrize(
    ("folder", "format_", "images", "boxes"),
    [
        *[(f"formats/voc100/{name}", name, 100, 273) for name in ("voc", "coco", "cvat", "darknet", "labelme")],
        ("formats/roboflow-polygons", "yolo", 7, 232),
        ("formats/label-studio-yolo", "yolo", 7, 25),
        ("formats/voc-crlf", "voc", 1, 8),
        ("formats/voc-float", "voc", 1, 1),
    ],
)
def test_real_exports(real_data, folder, format_, images, boxes):
    summary, problems = check(open_dataset(real_data / folder), lambda _: None)
    assert (summary["format"], summary["images"], summary["boxes"]) == (format_, images, boxes)
    assert not any(problem.is_error for problem in problems)


def test_real_splits(real_data):
    for folder, counts in [("thermal", [1007, 423]), ("parts", [1739, 786])]:
        dataset = open_dataset(real_data / folder)
        assert [len(dataset.split(name)) for name in ("train", "val")] == counts
    assert len(open_dataset(real_data / "parts" / "val").examples) == 786


@given(
    st.text() | st.lists(st.floats(-0.1, 1.1) | st.floats() | st.integers(0, 1)).map(lambda ns: " ".join(map(str, ns)))
)
def test_a_line_is_a_type_with_a_finite_box_or_an_error(line):
    try:
        index, box = parse_line(line, 2)
    except ValueError:
        return
    assert index in (0, 1)
    assert np.isfinite(box).all()
