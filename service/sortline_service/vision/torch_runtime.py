"""Runs a model's weights in torch: on a GPU, in half precision as one captured CUDA graph."""

import safetensors.torch
import torch

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.model_file import Model
from sortline_service.vision.networks import as_input, build


class TorchRuntime:
    def __init__(self, model: Model, device: str):
        on_gpu = device == "cuda"
        self.device = device
        self.description = "torch, float16, CUDA graph" if on_gpu else "torch, float32"
        self._dtype = torch.float16 if on_gpu else torch.float32
        network = build(model.manifest.architecture)
        network.load_state_dict(safetensors.torch.load(model.weights))
        self._network = network.folded().to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        width, height = model.manifest.input_size
        shape = (1, height, width, model.manifest.architecture.channels)
        self._input = torch.zeros(shape, dtype=torch.uint8, pin_memory=on_gpu)
        self._output = torch.empty(self._forward().shape, pin_memory=on_gpu)
        self._graph = self._capture() if on_gpu else None
        self.canvas: Picture = self._input.numpy()[0]
        self._rows: Floats = self._output.numpy()

    def _forward(self) -> torch.Tensor:
        pictures = as_input(self._input.to(self.device, non_blocking=True), self._dtype)
        rows: torch.Tensor = self._network(pictures).rows[0].float()
        return rows

    def _step(self) -> None:
        self._output.copy_(self._forward(), non_blocking=True)

    def _capture(self) -> torch.cuda.CUDAGraph:
        """The graph holds both copies too, so that a frame costs one launch."""
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # cuDNN picks its kernels and takes its memory before the capture
            for _ in range(3):
                self._step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # another model may be sorting meanwhile
            self._step()
        return graph

    def run(self) -> Floats:
        if self._graph:
            self._graph.replay()
            torch.cuda.current_stream().synchronize()
        else:
            self._step()
        return self._rows
