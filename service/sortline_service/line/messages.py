"""What the daemon and the line process tell each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sortline_hardware.cameras import Camera
from sortline_hardware.keeper import Health
from sortline_service.alarms import Trouble
from sortline_service.config import Config
from sortline_service.line.states import State
from sortline_service.recipe import Recipe
from sortline_service.records import Record


@dataclass(frozen=True)
class Setup:
    config: Config
    source: str  # the configuration's file, for messages
    make_camera: Callable[[], Camera]
    journal: Path
    first_id: int = 1
    earlier: Sequence[Record] = ()  # of which a tracking controller may still have news
    needs_devices: bool = True  # at the first start; after a crash the line waits for them instead


@dataclass(frozen=True)
class Order:
    action: Literal["start", "dry_run", "stop", "exit"]
    number: int = 0


@dataclass(frozen=True)
class ModelStatus:
    name: str
    types: list[str]
    device: str
    runtime: str


@dataclass(frozen=True)
class Snapshot:
    state: State
    last_order: int
    model: ModelStatus
    recipe: Recipe
    devices: dict[str, Health]
    belt: str
    troubles: list[Trouble]
    skipped_pictures: int  # not shown on the page, because newer ones came first
    dropped_pictures: int  # not kept, because they came too fast


@dataclass(frozen=True)
class LivePicture:
    record: Record
    size: tuple[int, int]  # of the frame, which the boxes refer to
    jpeg: bytes


@dataclass(frozen=True)
class KeptPicture:
    part: int
    routine: bool
    jpeg: bytes


@dataclass(frozen=True)
class Failure:
    """The line cannot start, for a reason that the user can mend."""

    message: str
