import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.pairing import Arrival, OutOfStepError, Pairing, ids_between

FATES = st.lists(st.sampled_from(["arrives", "arrives", "lost", "ignored", "incomplete"]), max_size=12)


def pair(fates, spacing_ms, lag_ms, later_lag_ms=None):
    """Runs parts past a camera whose frames follow the serial line by `lag_ms`. Gives each part's picture."""
    shots = {200 + n * spacing_ms: Shot(n, (200 + n * spacing_ms) / 1000) for n in range(len(fates))}
    frames, frame_id = {}, 0
    for (at_ms, shot), fate in zip(shots.items(), fates, strict=True):
        lag_ms = later_lag_ms if later_lag_ms and shot.sequence > 9 else lag_ms
        frame_id += fate != "ignored"
        if fate in ("arrives", "incomplete"):
            whole = fate == "arrives"
            frames[at_ms + lag_ms] = Arrival(
                frame_id if whole else None, (at_ms + lag_ms) / 1000, shot.sequence if whole else None
            )
    pairing, heard, pictures = Pairing(slack_s=0.03, timeout_s=0.1), [], []
    for now_ms in range(max(shots) + 200):
        if now_ms in frames:
            pairing.add(frames[now_ms])
        if now_ms in shots:
            (heard or [Shot(0, 0)])[-1].next_at_s = now_ms / 1000
            heard.append(shots[now_ms])
        if len(pictures) < len(heard):
            try:
                if (picture := pairing.claim(heard[len(pictures)], now_ms / 1000)) is not None:
                    pictures.append(picture)
            except MissedPictureError as error:
                pictures.append(None)
                if isinstance(error, OutOfStepError):
                    frames = {at: f for at, f in frames.items() if f.picture is None or f.picture >= len(heard)}
                    pairing.reset(now_ms / 1000, now_ms / 1000)
    assert len(pictures) == len(fates)
    return pictures


@settings(max_examples=500)
@given(FATES, st.integers(40, 300), st.integers(-29, 99))
@example(["lost"], 40, -10)
@example(["arrives"] * 9, 100, 75)
@example(["arrives"] * 9, 100, 110)  # a camera that is slower than timeout_ms
@example(["arrives"] * 9, 100, -40)  # a board that is slower than slack_ms
@example(["arrives"] * 9, 60, -40)
def test_no_part_gets_another_parts_frame(fates, spacing_ms, lag_ms):
    pictures = pair([*fates, *["arrives"] * 3], spacing_ms, lag_ms)
    assert all(picture in (number, None) for number, picture in enumerate(pictures))


@given(FATES, st.integers(140, 300), st.integers(-29, 99))
def test_pairing_recovers_after_faults(fates, spacing_ms, lag_ms):
    pictures = pair(["arrives", *fates, *["arrives"] * 8], spacing_ms, lag_ms)
    assert None not in (pictures[0], *pictures[-2:])


def test_a_camera_that_falls_one_even_spacing_behind_is_never_trusted():
    assert pair(["arrives"] * 40, 200, 20, later_lag_ms=220) == [*range(10), *[None] * 30]


def test_a_timestamp_unmasks_a_late_frame_whose_id_fits_because_of_noise():
    pairing = Pairing(slack_s=0.03, timeout_s=0.1)
    pairing.add(Arrival(1, 10.01, "first", stamp_s=5))
    assert pairing.claim(Shot(1, 10, exact=True), 10.01) == "first"
    pairing.add(Arrival(2, 10.21, "noise", stamp_s=5.05))
    with pytest.raises(MissedPictureError):
        pairing.claim(Shot(2, 10.2, exact=True), 10.21)
    pairing.add(Arrival(4, 10.41, "third", stamp_s=5.4))
    assert pairing.claim(Shot(3, 10.4, exact=True), 10.41) == "third"


def test_sixteen_bit_ids_wrap():
    pairs = [(7, 8), (7, 10), (65535, 1), (65535, 0), (65535, 65536), (65534, 2)]
    assert [ids_between(*ids) for ids in pairs] == [0, 2, 0, 0, 0, 2]
