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

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.vision.networks import Network, build
from sortline_service.vision.preparation import Easel
from sortline_training.deployed import Deployed

_LARGEST_WEIGHT = 63


def weights_only(network: Network, manifest: Manifest) -> Model:
    """Enough for the GPU. Filters are stored in half precision, which is what it computes in."""
    state = {name: (t.half() if t.ndim == 4 else t).contiguous() for name, t in network.state_dict().items()}
    return Model(manifest, safetensors.torch.save(state), b"", b"")


def with_graph(model: Model) -> Model:
    from sortline_service.vision.quiet_openvino import openvino

    manifest, stored = model.manifest, build(model.manifest.architecture)
    stored.load_state_dict(safetensors.torch.load(model.weights))
    example = torch.from_numpy(_canvas(manifest))
    deployed = Deployed(stored).eval()
    deployed(example)  # LDConv works out its grids once, and the graph takes them as constants
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's remarks mean nothing to a user
        graph = openvino.convert_model(deployed, example_input=example, input=[list(example.shape)])
    return Model(manifest, model.weights, *_serialise(graph))


def quantise(model: Model, pictures: Sequence[Picture]) -> Model:
    from sortline_service.vision.quiet_openvino import openvino  # isort: skip
    import nncf

    def prepared(picture: Picture) -> Any:
        canvas = _canvas(model.manifest)
        Easel(canvas[0]).put(picture)
        canvas[0, -1, -2:] = [[0], [255]]  # keeps the input's whole range, which is 8 bits already
        return canvas

    graph = openvino.Core().read_model(model.graph, model.graph_weights)
    stem = next(node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")
    rounded = round_keeping_sums(stem.input_value(1).get_node().data)
    stem.input(1).replace_source_output(openvino.opset13.constant(rounded).output(0))
    # These cost next to nothing in float32, and the boxes are tighter for it.
    exact = "anchors|heads|sampler/" + "|merge16.join" * model.manifest.architecture.trimmed
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(io.StringIO()):  # NNCF draws progress bars there
        graph = nncf.quantize(
            graph,
            nncf.Dataset(pictures, prepared),
            subset_size=len(pictures),
            preset=nncf.QuantizationPreset.MIXED,  # or SiLU's few negative values would cost a whole bit
            ignored_scope=nncf.IgnoredScope(patterns=[f".*({exact}).*"], validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # Seven-bit weights cannot saturate on CPUs without VNNI, so all PCs compute alike.
                overflow_fix=nncf.OverflowFix.ENABLE,
                disable_bias_correction=True,  # it leaves the rows further from float32's
                # The default takes the mean of the pictures' peaks, which clips just where the parts are.
                activations_range_estimator_params=nncf.quantization.range_estimator.RangeEstimatorParametersSet.MINMAX,
            ),
        )
    xml, weights = _serialise(graph)
    return replace(model, graph=xml, graph_weights=weights).with_manifest(precision="int8")


def round_keeping_sums(filters: Floats) -> Floats:
    """Rounds each filter to seven bits, as NNCF would, but so that its sum stays as it was.

    The first filters see raw brightness. One that should ignore it and no longer sums to zero
    takes a bright background for a faint edge.
    """
    flat = filters.reshape(len(filters), -1)
    step = np.abs(flat).max(1, keepdims=True).clip(min=1e-12) / _LARGEST_WEIGHT
    whole = np.floor(flat / step + 1e-3)
    rest = flat / step - whole
    rank = (-rest).argsort(1).argsort(1)  # the largest remainders are rounded up
    return np.asarray((whole + (rank < rest.sum(1, keepdims=True).round())) * step, np.float32).reshape(filters.shape)


def _canvas(manifest: Manifest) -> Any:
    width, height = manifest.input_size
    return np.zeros((1, height, width, manifest.architecture.channels), np.uint8)


def _serialise(graph: Any) -> tuple[bytes, bytes]:
    from sortline_service.vision.quiet_openvino import openvino

    with tempfile.TemporaryDirectory() as folder:
        openvino.save_model(graph, Path(folder, "cpu.xml"), compress_to_fp16=False)
        return Path(folder, "cpu.xml").read_bytes(), Path(folder, "cpu.bin").read_bytes()
