"""The processes that `torchrun` starts. Without it, the team is this process alone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

Value = TypeVar("Value")


def device() -> torch.device:
    return (
        torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if torch.cuda.is_available() else torch.device("cpu")
    )


def has_bfloat16() -> bool:
    """Emulated, it is several times slower than float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def place(module: nn.Module) -> None:
    module.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if "WORLD_SIZE" in os.environ else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def neighbours() -> int:
    """The members on this machine, this one included."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def joined() -> Iterator[None]:
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(device())
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def from_leader(value: Value) -> Value:
    box = [value]
    if size() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def average(tensors: Iterable[Tensor]) -> None:
    """In place, over all members, in one exchange."""
    if size() > 1:
        members = list(tensors)
        flat = torch.cat([tensor.flatten() for tensor in members])
        distributed.all_reduce(flat)
        for tensor, total in zip(members, torch.split(flat, [tensor.numel() for tensor in members]), strict=True):
            tensor.copy_(total.view(tensor.shape) / size())
