from hypothesis import given
from hypothesis import strategies as st

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.pairing import Frame, OutOfStepError, Pairing, ids_between


def pair(fates, spacing_ms, lag_ms):
    """Runs parts past a camera whose frames follow the serial line by `lag_ms`. Gives each part's picture."""
    shots = [Shot(n, (n + 1) * spacing_ms / 1000) for n in range(len(fates))]
    frames, frame_id = {}, 0
    for number, fate in enumerate(fates):
        frame_id += fate != "ignored"
        if fate in ("arrives", "incomplete"):
            at_ms = (number + 1) * spacing_ms + lag_ms
            frames[at_ms] = (
                Frame(frame_id, at_ms / 1000, number) if fate == "arrives" else Frame(None, at_ms / 1000, None)
            )
    pairing, pictures = Pairing(slack_s=0.03, timeout_s=0.15), []
    for now_ms in range((len(fates) + 1) * spacing_ms + 200):
        if now_ms in frames:
            pairing.add(frames[now_ms])
        if now_ms % spacing_ms == 0 and 2 <= now_ms // spacing_ms <= len(shots):
            shots[now_ms // spacing_ms - 2].next_at_s = now_ms / 1000
        if len(pictures) < len(shots) and (shot := shots[len(pictures)]).at_s <= now_ms / 1000:
            try:
                if (picture := pairing.claim(shot, now_ms / 1000)) is not None:
                    pictures.append(picture)
            except MissedPictureError as error:
                pictures.append(None)
                if isinstance(error, OutOfStepError):
                    pairing.reset()
    return pictures


@given(
    st.lists(st.sampled_from(["arrives", "arrives", "lost", "ignored", "incomplete"]), max_size=12),
    st.integers(100, 300),
    st.integers(-25, 65),
)
def test_no_part_gets_another_parts_frame_and_pairing_recovers(fates, spacing_ms, lag_ms):
    pictures = pair([*fates, *["arrives"] * 3], spacing_ms, lag_ms)
    assert len(pictures) == len(fates) + 3
    assert all(picture in (number, None) for number, picture in enumerate(pictures))
    assert None not in pictures[-2:]


def test_sixteen_bit_ids_wrap():
    assert [ids_between(*ids) for ids in [(7, 8), (7, 10), (65535, 1), (65535, 0), (65535, 65536), (65534, 2)]] == [
        0,
        2,
        0,
        0,
        0,
        2,
    ]
