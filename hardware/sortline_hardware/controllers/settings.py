"""The [controller] table, and the mechanics of a gate."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sortline_firmware.gate import LONGEST_ON_US
from sortline_hardware.settings import Table, lower_kind


class GateSettings(Table):
    number: int = Field(ge=1, le=255, strict=True)
    delay_ms: float | None = Field(None, gt=0, le=60_000)
    distance_mm: float | None = Field(None, gt=0, le=50_000)
    width_mm: float = Field(50, gt=0, le=2000)
    actuator_ms: float = Field(15, ge=0, le=2000)
    pulse_ms: float = Field(50, ge=1, le=LONGEST_ON_US / 1000)
    retract_ms: float = Field(100, ge=0, le=10_000)
    confirm_ms: float | None = Field(None, gt=0, le=10_000)

    @property
    def active_ms(self) -> float:
        """From the signal until it is clear of the belt again."""
        return self.actuator_ms + self.pulse_ms + self.retract_ms


class _Serial(Table):
    port: str = Field(min_length=1)
    baud: int = Field(115200, gt=0)
    debounce_ms: float = Field(5, ge=0, le=1000)


class TrackingSettings(_Serial):
    kind: Literal["tracking"] = "tracking"
    counts_per_mm: float | None = Field(None, ge=0.5, le=1000)
    speed_mm_s: float | None = Field(None, ge=10, le=20_000)
    acceleration_mm_s2: float = Field(1000, ge=0, le=100_000)
    shortest_part_mm: float = Field(10, gt=0, le=1000)
    longest_part_mm: float = Field(150, gt=0, le=2000)
    watchdog_ms: float = Field(1000, ge=300, le=2000)
    deadline_ms: float = Field(1000, gt=0, le=5000)

    @property
    def units_per_mm(self) -> float:
        """Without an encoder, the controller measures the belt in microseconds."""
        return self.counts_per_mm or 1e6 / (self.speed_mm_s or 0)

    @model_validator(mode="after")
    def _knows_the_belt(self) -> Self:
        if bool(self.counts_per_mm) == bool(self.speed_mm_s):
            raise ValueError("set counts_per_mm for a belt with an encoder, or else speed_mm_s, but not both")
        if self.shortest_part_mm >= self.longest_part_mm:
            raise ValueError("shortest_part_mm must be less than longest_part_mm")
        return self


class PlainSettings(_Serial):
    kind: Literal["plain"] = "plain"
    trigger: str = "TRIG"
    command: str = "SORT {part} {gate}"
    test_command: str | None = None
    deadline_ms: float = Field(250, gt=0, le=60_000)

    @field_validator("trigger", "command", "test_command")
    @classmethod
    def _one_line(cls, text: str) -> str:
        if not re.fullmatch(r"[ -~]{1,100}", text := text.strip()):
            raise ValueError("must be one line of up to 100 ASCII characters")
        return text

    @field_validator("command", "test_command")
    @classmethod
    def _known_fields(cls, command: str) -> str:
        try:
            commands = {command.format(part=1, trigger=1, gate=gate) for gate in (0, 1)}
        except (LookupError, ValueError, AttributeError, TypeError):
            raise ValueError("may hold only {part}, {gate} and {trigger} in braces") from None
        if len(commands) == 1:
            raise ValueError("must hold {gate}")
        return command


class PlcControllerSettings(Table):
    """It triggers, and tracks the parts itself. The [plc] table says how to reach it."""

    kind: Literal["plc"] = "plc"
    deadline_ms: float = Field(250, gt=0, le=60_000)


def _plain_unless_named(table: Any) -> Any:
    return {"kind": "plain"} | lower_kind(table) if isinstance(table, dict) else table


ControllerSettings: TypeAlias = Annotated[
    PlainSettings | TrackingSettings | PlcControllerSettings,
    Field(discriminator="kind"),
    BeforeValidator(_plain_unless_named),
]
