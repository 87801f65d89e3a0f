"""What the daemon and the line process tell each other."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from sortline_hardware.cameras import Camera
from sortline_hardware.controllers import Inputs
from sortline_hardware.keeper import Health
from sortline_service.alarms import Trouble
from sortline_service.config import Config
from sortline_service.line.riders import BeltView
from sortline_service.line.states import State
from sortline_service.recipe import Recipe
from sortline_service.records import Record
from sortline_service.vision import Detection
from sortline_service.vision.meters import Meters
from sortline_service.words import RefusedError

Action: TypeAlias = Literal["start", "dry_run", "stop", "exit", "watch", "trigger", "test_fire", "change_recipe"]
Answer: TypeAlias = int | RefusedError | None  # a software trigger's is its part


@dataclass(frozen=True)
class Setup:
    config: Config
    journal: Path
    simulated_camera: Callable[[], Camera] | None = None
    plc_address: str | None = None  # of the Modbus server's process, if a PLC is the controller
    first_id: int = 1
    earlier: Sequence[Record] = ()  # of which a tracking controller may still have news
    needs_devices: bool = True  # at the first start; after a crash the line waits for them instead


@dataclass(frozen=True)
class Order:
    action: Action
    number: int = 0
    gate: int = 0  # to test
    config: Config | None = None  # with the new recipe
    latest_s: float = math.inf  # on the monotonic clock, which processes share

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.latest_s


@dataclass(frozen=True)
class ModelStatus:
    name: str
    types: list[str]
    device: str
    runtime: str
    detecting_ms: float


@dataclass(frozen=True)
class Snapshot:
    state: State
    answers: dict[int, Answer]  # to the latest orders
    model: ModelStatus
    recipe: Recipe
    devices: dict[str, Health]
    belt: str
    belt_view: BeltView
    inputs: Inputs | None
    troubles: list[Trouble]
    skipped_pictures: int  # not shown on the page, because newer ones came first
    dropped_pictures: int  # not kept, because they came too fast


@dataclass(frozen=True)
class LivePicture:
    record: Record | None  # None if it was taken only to be looked at
    detections: Sequence[Detection]
    size: tuple[int, int]  # of the frame, which the boxes refer to
    jpeg: bytes
    meters: Meters | None  # only while someone has the live view open


@dataclass(frozen=True)
class KeptPicture:
    part: int
    routine: bool
    jpeg: bytes


@dataclass(frozen=True)
class Failure:
    """The line cannot start, for a reason that the user can mend."""

    message: str
