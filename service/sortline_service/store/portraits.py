"""A photo of each type, cut from a picture in which the line was sure of it."""

import hashlib
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from sortline_hardware.pictures import decode_frame
from sortline_service.files import replace_file
from sortline_service.records import Reason, Record

_SIDE_PX, _MARGIN = 192, 1.15


class Portraits:
    def __init__(self, data: Path):
        self.folder = data / "pictures" / "types"
        self._taken: set[tuple[str | None, str]] = set()  # renewed once for each start and model

    def path(self, type_name: str) -> Path:
        return self.folder / f"{hashlib.sha256(type_name.encode(errors='replace')).hexdigest()[:16]}.jpg"

    def offer(self, record: Record, jpeg: bytes, size: tuple[int, int]) -> None:
        """The JPEG may be smaller than the frame of this size, which the boxes refer to."""
        is_sure = record.planned_gate or record.reason is Reason.NO_GATE
        if not (is_sure and record.type and len(record.detections) == 1) or (record.model, record.type) in self._taken:
            return
        self._taken.add((record.model, record.type))
        with suppress(OSError, cv2.error, ValueError):  # the page does without
            self.folder.mkdir(parents=True, exist_ok=True)
            replace_file(self.path(record.type), _cut_out(jpeg, record.detections[0].box, size[0]))


def _cut_out(jpeg: bytes, box: tuple[float, ...], frame_width: int) -> bytes:
    picture = np.asarray(decode_frame(jpeg, "live picture"))
    x0, y0, x1, y1 = (place * picture.shape[1] / frame_width for place in box)
    side = round(_MARGIN * max(x1 - x0, y1 - y0)) + 1
    square = cv2.getRectSubPix(picture, (side, side), ((x0 + x1) / 2, (y0 + y1) / 2))
    return cv2.imencode(".jpg", cv2.resize(square, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA))[1].tobytes()
