"""Runs a model's CPU graph."""

import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.model_file import Model
from sortline_service.vision.quiet_openvino import openvino


class OpenVinoRuntime:
    device = "cpu"

    def __init__(self, model: Model):
        if not model.graph.startswith(b"<?xml"):  # OpenVINO would try other formats, some of which name files
            raise ValueError("its graph is not OpenVINO's XML")
        core = openvino.Core()
        graph = core.read_model(model.graph, model.graph_weights)
        # Without the precision hint, some CPUs would compute in bfloat16 and sort differently.
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        self._request = core.compile_model(graph, "CPU", settings).create_infer_request()
        self.description = f"OpenVINO, {model.manifest.precision}"
        self.canvas: Picture = np.asarray(self._request.get_input_tensor().data[0])
        self._rows: Floats = np.asarray(self._request.get_output_tensor().data[0])

    def run(self) -> Floats:
        self._request.infer(share_outputs=True)
        return self._rows
