"""Turns a trained network into model files' contents: one in float32, one in 8 bits."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sortline_hardware.pictures import read_picture
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.vision.preparation import prepare
from sortline_service.vision.yolov5 import YoloV5, as_input


class _Deployed(nn.Module):
    def __init__(self, network: YoloV5):
        super().__init__()
        self.network = network.folded()

    def forward(self, pictures: Tensor) -> Tensor:
        rows: Tensor = self.network(as_input(pictures)).rows
        return rows


def export(network: YoloV5, manifest: Manifest) -> Model:
    from sortline_service.vision.quiet_openvino import openvino

    # Filters are stored in half precision, which is what the GPU computes in.
    state = {name: (t.half() if t.ndim == 4 else t).contiguous() for name, t in network.state_dict().items()}
    stored = YoloV5(network.plan)
    stored.load_state_dict(state)
    example = torch.from_numpy(_canvas(manifest))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's remarks mean nothing to a user
        graph = openvino.convert_model(_Deployed(stored).eval(), example_input=example, input=[list(example.shape)])
    return Model(manifest, safetensors.torch.save(state), *_serialise(graph))


def quantise(model: Model, pictures: Sequence[Path]) -> Model:
    from sortline_service.vision.quiet_openvino import openvino  # isort: skip
    import nncf

    def prepared(path: Path) -> Any:
        canvas = _canvas(model.manifest)
        prepare(read_picture(path), canvas[0])
        return canvas

    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(io.StringIO()):  # NNCF draws progress bars there
        graph = nncf.quantize(
            openvino.Core().read_model(model.graph, model.graph_weights),
            nncf.Dataset(pictures, prepared),
            subset_size=len(pictures),
            # Quantising the arithmetic of boxes would ruin them.
            ignored_scope=nncf.IgnoredScope(patterns=[r".*\.anchors.*"], validate=False),
            # Seven-bit weights cannot saturate on CPUs without VNNI, so all PCs compute alike.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    xml, weights = _serialise(graph)
    manifest = model.manifest.model_copy(update={"precision": "int8"})
    return replace(model, manifest=manifest, graph=xml, graph_weights=weights)


def _canvas(manifest: Manifest) -> Any:
    width, height = manifest.input_size
    return np.zeros((1, height, width, manifest.architecture.channels), np.uint8)


def _serialise(graph: Any) -> tuple[bytes, bytes]:
    from sortline_service.vision.quiet_openvino import openvino

    with tempfile.TemporaryDirectory() as folder:
        openvino.save_model(graph, Path(folder, "cpu.xml"), compress_to_fp16=False)
        return Path(folder, "cpu.xml").read_bytes(), Path(folder, "cpu.bin").read_bytes()
