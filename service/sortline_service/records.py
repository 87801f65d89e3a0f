"""The one record that each trigger gets."""

from dataclasses import dataclass, field
from enum import StrEnum

from sortline_service.vision import Detection


class Outcome(StrEnum):
    IN_FLIGHT = "in_flight"
    SORTED = "sorted"
    RECHECK = "recheck"
    LOST = "lost"  # its fate is unknown


class Reason(StrEnum):
    IDENTIFIED = "identified"
    # What the picture showed
    NO_PART = "no_part"
    MIXED_TYPES = "mixed_types"
    CUT_OFF = "cut_off"
    UNSURE = "unsure"
    NO_GATE = "no_gate"
    PICTURE_SHAPE = "picture_shape"
    # What happened on the line
    STOPPED = "stopped"
    NO_PICTURE = "no_picture"
    TOO_LATE = "too_late"
    OVERLOAD = "overload"
    DETECTOR_FAILED = "detector_failed"
    LINK_LOST = "link_lost"
    NOT_RECORDED = "not_recorded"
    CRASH = "crash"


@dataclass
class Record:
    id: int
    triggered_at: float  # seconds since 1970
    trigger_number: int | None = None  # the board's own
    outcome: Outcome = Outcome.IN_FLIGHT
    reason: Reason | None = None
    gate: int | None = None  # None until it is decided; 0 is recheck
    type: str | None = None  # for a recheck, the best guess
    score: float | None = None
    detections: list[Detection] = field(default_factory=list)
    model: str | None = None
    decided_ms: float | None = None  # after the trigger
