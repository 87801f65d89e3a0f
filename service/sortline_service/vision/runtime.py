"""What runs a model's network, on the CPU or a GPU."""

import ctypes
import sys
from typing import Protocol

from sortline_hardware.pictures import Picture
from sortline_service.extras import has_extra
from sortline_service.vision.grid import Floats
from sortline_service.vision.model_file import Model


class Runtime(Protocol):
    device: str
    description: str
    canvas: Picture  # the network's own input memory

    def run(self) -> Floats:
        """The output rows for what is on the canvas. They hold until the next run."""


def open_runtime(model: Model, *, on_gpu: bool = False) -> Runtime:
    # Imported here, because a PC has only one of the two.
    if on_gpu:
        from sortline_service.vision.torch_runtime import TorchRuntime

        return TorchRuntime(model, "cuda")
    from sortline_service.vision.openvino_runtime import OpenVinoRuntime

    return OpenVinoRuntime(model)


def has_gpu() -> bool:
    try:  # asks for the driver first, since importing torch takes seconds
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not has_extra("gpu"):
        return False
    import torch

    return torch.cuda.is_available()
