"""The one record that each trigger gets."""

from dataclasses import dataclass, field
from enum import StrEnum

from sortline_hardware.controllers import Key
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
    UNKNOWN = "unknown"
    OUT_OF_TOLERANCE = "out_of_tolerance"
    NO_GATE = "no_gate"
    PICTURE_SHAPE = "picture_shape"
    PICTURE_DEPTH = "picture_depth"
    # What happened on the line
    STOPPED = "stopped"
    DRY_RUN = "dry_run"
    SOFTWARE_TRIGGER = "software_trigger"
    NO_PICTURE = "no_picture"
    TOO_LATE = "too_late"
    OVERLOAD = "overload"
    DETECTOR_FAILED = "detector_failed"
    LINK_LOST = "link_lost"
    NOT_RECORDED = "not_recorded"
    CRASH = "crash"
    # What happened at the gate
    TOO_CLOSE = "too_close"
    GATE_BUSY = "gate_busy"
    BEAM_BLOCKED = "beam_blocked"
    BELT = "belt"
    UNCONFIRMED = "unconfirmed"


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
    decided_ms: float | None = None  # like all timings, after the trigger
    controller_boot: int | None = None
    recipe: str | None = None
    planned_gate: int | None = None  # what the picture alone said
    confirmed: bool = False  # by the bin's sensor
    picture_ms: float | None = None
    command_ms: float | None = None
    reported_ms: float | None = None  # when a tracking controller told its fate
    encoder_count: int | None = None  # latched at the trigger

    @property
    def key(self) -> Key | None:
        boot, number = self.controller_boot, self.trigger_number
        return None if boot is None or number is None else (boot, number)

    @property
    def fate_known(self) -> bool:
        """Its gate has fired, and nothing more will be learnt of it."""
        return self.outcome is Outcome.SORTED or self.reason is Reason.UNCONFIRMED

    def recheck(self, reason: Reason) -> None:
        self.gate, self.outcome, self.reason = 0, Outcome.RECHECK, reason
