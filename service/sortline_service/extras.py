"""Whether an optional part of sortline is installed. It imports none of it, which would take seconds."""

from importlib.util import find_spec
from typing import Literal

_MODULES = {
    "gpu": ("safetensors", "torch"),
    "train": ("jinja2", "matplotlib", "safetensors", "torch", "torch_pruning"),
}


def has_extra(name: Literal["gpu", "train"]) -> bool:
    return all(map(find_spec, _MODULES[name]))
