"""The networks, in torch. The GPU runtime and training build them; the CPU runtime needs none of this."""

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.networks.network import Network, Output, as_input
from sortline_service.vision.networks.yolov5 import YoloV5
from sortline_service.vision.networks.yolov8 import YoloV8

__all__ = ["Network", "Output", "as_input", "build"]


def build(plan: Architecture) -> Network:
    return YoloV5(plan) if plan.family == "yolov5" else YoloV8(plan)
