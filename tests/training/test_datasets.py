import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import write_picture
from sortline_training.datasets import Dataset, parse_box

YAML = "train: train/images\nnames: [NO, 010, 磁瓦]\n"
LABEL = "2 0.5 0.5 0.2 0.4\n"


def make(folder, yaml=YAML, label=LABEL, names=("train/images/a.jpg", "train/labels/a.txt"), encoding="utf-8"):
    picture, text = (folder / name for name in names)
    for path in (picture, text):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_picture(picture, np.zeros((8, 8), np.uint8))
    text.write_bytes(label.encode(encoding))
    (folder / "data.yaml").write_bytes(yaml.encode(encoding))
    dataset = Dataset.open(folder)
    return dataset.types, dataset.examples("train")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"encoding": "utf-8-sig", "yaml": YAML.replace("\n", "\r\n"), "label": "\r\n2.0\t.5 0.5  2e-1 0.4 \r\n\r\n"},
        {"yaml": "Train: train\\images\nNames:\n  2: 磁瓦\n  0: NO\n  1: 010\n"},
        {"yaml": YAML.replace("train/", "../train/")},
        {"yaml": "path: C:\\gone\n" + YAML},
        {"names": ("train/images/第一.张.JPG", "train/Labels/第一.张.TXT")},
        {
            "yaml": YAML.replace("train/images", "images/train"),
            "names": ("images/train/x/a.png", "labels/train/x/a.txt"),
        },
        {"yaml": YAML.replace("train/images", "train"), "names": ("train/a.png", "train/a.txt")},
        {"yaml": YAML.replace("train/images", "train")},
    ],
)
def test_a_set_as_people_save_it(tmp_path, changes):
    types, (example,) = make(tmp_path, **changes)
    assert types == ["NO", "010", "磁瓦"]
    assert example.labels == pytest.approx(np.array([[2, 0.4, 0.3, 0.6, 0.7]]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"label": LABEL + "3 .5 .5 .1 .1"}, "a.txt, line 2: type 3 is not one of the 3"),
        ({"label": "0 320 240 50 50"}, "line 1: x, y, width and height must be shares"),
        ({"label": "0 0,5 0,5 0,1 0,1"}, "line 1: expected five numbers"),
        ({"label": "0 .5 .5 0 .1"}, "line 1: the box has no area"),
        ({"label": ""}, "holds no boxes"),
        ({"names": ("train/images/a.jpg", "train/labels/b.txt")}, "b.txt: has no picture"),
        ({"yaml": "train: elsewhere\nnames: [a]"}, "the folder 'elsewhere' is not there"),
        ({"yaml": "names: [a]"}, "names no 'train' folder"),
        ({"yaml": "names: {0: a, 2: b}"}, "numbered from 0 without gaps"),
        ({"yaml": "names: [a, a]"}, "lists 'a' twice"),
        ({"yaml": "names: [a"}, "not valid YAML"),
        ({"encoding": "gbk"}, "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, words):
    with pytest.raises(InputError, match=re.escape(words)):
        make(tmp_path, **changes)


@given(
    st.text()
    | st.lists(st.floats(-0.1, 1.1) | st.floats() | st.integers(0, 1), min_size=5, max_size=5).map(
        lambda ns: " ".join(map(str, ns))
    )
)
def test_a_line_is_a_proper_box_or_an_error(line):
    try:
        index, x0, y0, x1, y1 = parse_box(line, 2)
    except ValueError:
        return
    assert index in (0, 1)
    assert 0 <= x0 < x1 <= 1
    assert 0 <= y0 < y1 <= 1
