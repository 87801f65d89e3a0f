import itertools
import math
import socket
import threading
import time
from contextlib import closing, suppress

import cv2
import numpy as np
import pytest

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.opencv import Pace
from sortline_hardware.cameras.settings import FolderSettings, OpenCvSettings
from sortline_hardware.errors import DeviceError
from sortline_hardware.pictures import write_picture


def test_the_folder_camera_goes_round_in_name_order(tmp_path):
    for value, name in enumerate(["a.PNG", "b.bmp", "磁瓦.png"]):
        write_picture(tmp_path / name, np.full((8, 8), value, np.uint8))
    for name in ("._a.png", "Thumbs.db", "c.jpg"):
        (tmp_path / name).write_text("no picture")
    camera = FolderSettings(path=tmp_path).build()
    camera.open()
    camera.idle()
    assert [camera.grab(Shot(n, 0))[0, 0] for n in (1, 2, 4, 5, 10)] == [0, 1, 2, 0, 1]
    with pytest.raises(MissedPictureError, match=r"c\.jpg: not a readable picture"):
        camera.grab(Shot(3, 0))


def test_an_empty_folder_is_named(tmp_path):
    with pytest.raises(DeviceError, match="holds no pictures"):
        FolderSettings(path=tmp_path).build().open()


def test_frames_after_a_gap_or_in_a_rush_are_not_live():
    pace = Pace()
    arrivals = list(itertools.accumulate([0.04] * 10 + [3] + [0.001] * 74 + [0.04] * 2))
    live = [pace.taken_after(arrival) > -math.inf for arrival in arrivals]
    assert live[6:] == [True] * 4 + [False] * 75 + [True] * 2


class Stream:
    """An MJPEG camera on loopback. Its pictures have the grey of `scene` when they are taken."""

    def __init__(self):
        self.scene, self.ended = 0, threading.Event()
        self.server = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://user:secret@127.0.0.1:{self.server.getsockname()[1]}/stream?password=secret"
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self):
        with suppress(OSError), self.server, self.server.accept()[0] as link:
            link.recv(4096)
            link.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            while not self.ended.wait(0.04):
                jpeg = cv2.imencode(".jpg", np.full((120, 160, 3), self.scene, np.uint8))[1].tobytes()
                link.sendall(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                )


def test_a_streaming_camera_never_hands_over_a_buffered_frame():
    stream = Stream()
    with closing(OpenCvSettings(source=stream.url, latency_ms=0, timeout_ms=1000).build()) as camera:
        camera.open()
        for scene in (60, 120, 180):
            time.sleep(0.3)  # old frames pile up unread
            stream.scene = scene
            assert camera.grab(Shot(1, time.perf_counter())).mean() == pytest.approx(scene, abs=3)
        stream.ended.set()
        with pytest.raises(DeviceError, match="stream has stopped") as caught:
            for _ in range(100):
                camera.idle()
    assert "secret" not in str(caught.value)


def test_a_missing_usb_camera_is_named():
    with pytest.raises(DeviceError, match="camera /dev/video-none: cannot open"):
        OpenCvSettings(source="/dev/video-none").build().open()


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:secret@camera:554/a",
        "admin:secret@camera/a",
        "rtsp://admin:se/cr@et@camera/a",
        "rtsp://camera/a?user=me@x.example&password=secret",
        "rtsp://camera/user=admin_password=secret",
    ],
)
def test_a_cameras_name_holds_no_password(source):
    name = OpenCvSettings(source=source, latency_ms=0).build().name
    assert name in ("camera camera", "camera camera:554", "camera on the network")
