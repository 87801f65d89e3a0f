import shutil

import numpy as np
import pytest

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture, write_picture
from sortline_training.collage import Variation
from sortline_training.datasets import open_dataset
from sortline_training.material import prepare_material


def deepened(tiles, folder, pictures, to_counts):
    shutil.copytree(tiles, folder / "set")
    for path in sorted(folder.glob("set/*/images/*.jpg"))[pictures]:
        write_picture(path.with_suffix(".tif"), to_counts(read_picture(path).astype(np.uint16)))
        path.unlink()
    return folder / "set"


def material(data, work, **options):
    return prepare_material(open_dataset(data), 128, Variation(), work, lambda *_: None, **options)


def test_raw_counts_get_one_window_and_teach_what_the_8_bit_pictures_would(tiles, tmp_path):
    data = deepened(tiles, tmp_path, slice(None), lambda grey: 7000 + 4 * grey)
    black, white = material(data, tmp_path).levels
    assert 7000 <= black < 7200 < 7600 < white <= 8020
    made = material(tiles, tmp_path), material(data, tmp_path, levels=(7000, 8020))
    assert np.array_equal(*(one.collages.make(np.random.default_rng(0)).picture for one in made))
    assert made[1].work != material(data, tmp_path, levels="stretch").work


def test_a_few_pictures_saved_with_16_bits_change_nothing(tiles, tmp_path):
    data = deepened(tiles, tmp_path, slice(3), lambda grey: 257 * grey)
    assert material(data, tmp_path, after_8_bits="stretch").levels == "top"
    assert material(tiles, tmp_path, after_8_bits="stretch").levels == "stretch"


def test_raw_counts_among_8_bit_pictures_are_ambiguous(tiles, tmp_path):
    with pytest.raises(InputError, match=r"000000\.tif: holds raw counts"):
        material(deepened(tiles, tmp_path, slice(1), lambda grey: 7000 + grey), tmp_path)
