"""The networks, in torch. The GPU runtime and training build them; the CPU runtime needs none of this."""

from collections.abc import Callable

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.networks.embedder import Embedder
from sortline_service.vision.networks.network import Network, Output, as_input
from sortline_service.vision.networks.yolov5 import YoloV5
from sortline_service.vision.networks.yolov8 import YoloV8

__all__ = ["Network", "Output", "as_input", "build"]
_FAMILIES: dict[str, Callable[[Architecture], Network]] = {"yolov5": YoloV5, "yolov8": YoloV8, "embedder": Embedder}


def build(plan: Architecture) -> Network:
    return _FAMILIES[plan.family](plan)
