"""Frame in, detections out: the student finds and names the parts, and the identity check looks again."""

import threading
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sortline_hardware.errors import InputError
from sortline_hardware.levels import as_frame, eight_bits
from sortline_hardware.pictures import Picture
from sortline_service.vision.decoding import Detection, decode
from sortline_service.vision.grid import Grid
from sortline_service.vision.identity.check import IdentityCheck
from sortline_service.vision.model_file import BUNDLED, Manifest, Model
from sortline_service.vision.preparation import Easel
from sortline_service.vision.runtime import Runtime, has_gpu, open_runtime

MIN_SCORE = 0.25
_RUNNERS_UP_BELOW = 0.05

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


class Detector:
    def __init__(self, manifest: Manifest, runtime: Runtime, identity: IdentityCheck | None = None):
        width, height = manifest.input_size
        if runtime.canvas.shape != (height, width, manifest.architecture.channels):
            raise ValueError("its input is not the one in the manifest")
        self.name = ""  # the file's, and a digest of its contents
        self.manifest, self.runtime, self.identity = manifest, runtime, identity
        self._grid = Grid.of(width, height, manifest.architecture.boxes_per_cell, manifest.architecture.strides)
        self._learnt_types = manifest.types[: manifest.learnt_count]
        self._easel, self._lock = Easel(runtime.canvas), threading.Lock()

    @classmethod
    def load(
        cls, path: str | PathLike[str] | None = None, device: Device = "auto", identify: bool = True
    ) -> "Detector":
        """Loads and warms a model, by default the bundled one for tiles. `identify=False` gives its student alone."""
        path = Path(path or BUNDLED)
        model = Model.read(path)
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"device {device!r} is not one of auto, cpu and cuda")
        on_gpu = device != "cpu" and has_gpu()
        if device == "cuda" and not on_gpu:
            raise InputError("device 'cuda' needs an NVIDIA GPU, its driver, and sortline's 'gpu' extra")
        if not (identify or model.manifest.learnt_count):
            raise InputError(f"{path}: has only taught types, and no student to run without the identity check")
        try:
            detector = cls.of(model if identify else model.alone(), on_gpu=on_gpu)
            detector.warm()
        except (RuntimeError, ValueError, IndexError) as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"{path}: the model's network does not run: {cause}") from error
        detector.name = f"{path.name}@{model.digest()}"
        return detector

    @classmethod
    def of(cls, model: Model, *, on_gpu: bool = False) -> "Detector":
        runtime, gallery = open_runtime(model, on_gpu=on_gpu), model.open_gallery()
        embedder = open_runtime(model.embedder, on_gpu=on_gpu) if model.embedder else runtime
        return cls(model.manifest, runtime, IdentityCheck(model.manifest, gallery, embedder) if gallery else None)

    def warm(self) -> None:
        """Does about the work of a picture with one part."""
        self.inspect(blank := np.zeros_like(self.runtime.canvas))
        if self.identity:
            with self._lock:
                self.identity.warm(blank)

    def detect(self, frame: Picture | NDArray[np.uint16], min_score: float = MIN_SCORE) -> list[Detection]:
        """The parts in a uint8 frame, H x W or H x W x 3 (BGR), the best first.

        A uint16 frame is mapped by the model's levels. A part that the identity check does not know has the type
        "unknown". Below a `min_score` of 0.05, as for a precision-recall curve, less likely types are listed too.
        """
        floor = min(self.manifest.thresholds.present, min_score)
        least = 0 if self.identity else min_score  # the check may raise a faint part's score
        found = self._find(frame, floor, least, min_score < _RUNNERS_UP_BELOW)
        return [one for one in found if one.score >= min_score]

    def inspect(self, frame: Picture) -> list[Detection]:
        """All that the line must take for a part, however faint: it may be a half-hidden neighbour."""
        return self._find(frame, self.manifest.thresholds.present)

    def _find(self, frame: NDArray[Any], floor: float, least: float = 0, runners_up: bool = False) -> list[Detection]:
        if not isinstance(frame, np.ndarray):
            raise TypeError(f"a frame is a numpy array, not {type(frame).__name__}")
        if frame.ndim == 3 and frame.shape[2] == 1:
            frame = frame[..., 0]
        if (
            frame.dtype not in (np.uint8, np.uint16)
            or frame.ndim < 2
            or frame.shape[2:] not in ((), (3,))
            or not frame.size
        ):
            raise ValueError(f"a frame is uint8 or uint16, H x W or H x W x 3; this is {frame.dtype}, {frame.shape}")
        picture, found = eight_bits(as_frame(frame), self.manifest.levels), []
        with self._lock:
            if types := self._learnt_types:
                scale, size = self._easel.put(picture), size_of(picture)
                rows = self.runtime.run()
                found = decode(rows, self._grid, types, floor, scale, size, least=least, runners_up=runners_up)
            return self.identity.apply(picture, found) if self.identity else found


def size_of(frame: Picture) -> tuple[int, int]:
    return frame.shape[1], frame.shape[0]
