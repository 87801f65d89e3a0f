"""The controller that the settings describe."""

from collections.abc import Iterable, Sequence

from sortline_hardware.controllers import Controller, Key
from sortline_hardware.controllers.plain import PlainController
from sortline_hardware.controllers.settings import GateSettings, PlainSettings, TrackingSettings
from sortline_hardware.controllers.tracking import TrackingController


def make_controller(
    settings: PlainSettings | TrackingSettings, gates: Sequence[GateSettings], known: Iterable[Key] = ()
) -> Controller:
    if isinstance(settings, TrackingSettings):
        return TrackingController(settings, gates, known)
    return PlainController(settings, gates)
