import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline_hardware.cameras.pixels import PixelFormat
from sortline_hardware.errors import InputError
from sortline_hardware.levels import Counts, eight_bits
from sortline_hardware.pictures import read_picture, write_picture


def test_a_window_is_linear_between_its_ends_and_flat_beyond():
    frame = Counts(np.uint16([[0, 6999, 7000, 7002, 7204, 7510, 65535]]))
    assert eight_bits(frame, (7000, 7510)).tolist() == [[0, 0, 0, 1, 102, 255, 255]]


@given(offset=st.integers(0, 12000), gain=st.integers(1, 16))
def test_a_stretch_ignores_offset_gain_and_dead_pixels_but_keeps_a_small_hot_part(offset, gain):
    scene = np.zeros((40, 50), np.uint16)
    scene[20:, :], scene[5:8, 5:8] = 100, 255
    counts = offset + gain * scene
    counts[30, 30], counts[10, 40] = 0, 16383
    scene[30, 30], scene[10, 40] = 0, 255
    assert np.array_equal(eight_bits(Counts(counts, 14), "stretch"), scene)


def test_a_flat_frame_is_black():
    assert not eight_bits(Counts(np.full((4, 4), 900, np.uint16)), "stretch").any()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_a_file_and_a_camera_give_the_same_picture(tmp_path, suffix):
    counts = np.random.default_rng(0).integers(7000, 9000, (6, 8), np.uint16)
    write_picture(tmp_path / f"热{suffix}", counts)
    for name in ("Mono14", "Mono16"):
        frame = PixelFormat.named(name).decode(counts.tobytes(), 8, 6)
        assert np.array_equal(eight_bits(frame, (7000, 9000)), read_picture(tmp_path / f"热{suffix}", (7000, 9000)))
    assert np.array_equal(read_picture(tmp_path / f"热{suffix}"), counts >> 8)


def test_degrees_in_a_float_file_are_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), np.full((4, 4), 21.5, np.float32))
    with pytest.raises(InputError, match="holds float32 values"):
        read_picture(tmp_path / "a.tif")
