"""Makes a configuration's model and recipe ready to sort with."""

import ctypes
import platform
import timeit
from typing import NamedTuple

import numpy as np

from sortline_hardware.errors import InputError
from sortline_service.config import Config
from sortline_service.line.messages import ModelStatus
from sortline_service.recipe import Recipe
from sortline_service.vision import Detector


class Loaded(NamedTuple):
    detector: Detector
    recipe: Recipe
    status: ModelStatus


def load(config: Config, source: object) -> Loaded:
    """`source` names the configuration in a message."""
    detector = Detector.load(config.model.path, config.model.device)
    manifest, runtime = detector.manifest, detector.runtime
    try:
        recipe = Recipe.of(config, detector.name, manifest)
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error
    took_ms = round(1000 * float(np.median(timeit.repeat(detector.warm, number=1, repeat=5))), 2)
    if platform.libc_ver()[0] == "glibc":  # which would keep the 20 MB that compiling a network takes
        ctypes.CDLL(None).malloc_trim(0)
    return Loaded(
        detector, recipe, ModelStatus(detector.name, manifest.types, runtime.device, runtime.description, took_ms)
    )
