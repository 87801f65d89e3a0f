"""Makes a configuration's model and recipe ready to sort with."""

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
    return Loaded(
        detector, recipe, ModelStatus(detector.name, manifest.types, runtime.device, runtime.description, took_ms)
    )
