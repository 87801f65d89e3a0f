"""The Modbus registers. docs/factory.md lists them, and PLC programs rely on every number here."""

import struct
from enum import IntEnum, IntFlag
from typing import Literal, NamedTuple, TypeAlias

from sortline_service.records import Reason

WRITTEN, WRITTEN_COUNT = 0, 5  # the first address of the PLC's block, and its length
READ, READ_COUNT = 100, 22

WordOrder: TypeAlias = Literal["big", "little"]


class Control(IntFlag):
    TRIGGER = 1
    RESULT_ACK = 2
    MISSED = 4
    START = 8
    STOP = 16
    LOAD_RECIPE = 32
    CLEAR_ERROR = 64


class Status(IntFlag):
    READY = 1
    TRIGGER_ACK = 2
    VALID = 4
    RUNNING = 8
    ALARM = 16
    ORDER_DONE = 32


class Error(IntEnum):
    NONE = 0
    TRIGGER_NOT_TAKEN = 1
    RESULTS_DROPPED = 2
    START_REFUSED = 3
    STOP_UNANSWERED = 4
    RECIPE_REFUSED = 5


class PackMl(IntEnum):
    UNDEFINED = 0
    STOPPED = 2
    SUSPENDED = 5
    EXECUTE = 6
    ABORTED = 9


_SEEN = "identified no_part mixed_types cut_off unsure unknown out_of_tolerance no_gate picture_shape picture_depth"
_ON_THE_LINE = "stopped dry_run software_trigger no_picture too_late overload detector_failed link_lost not_recorded"
_AT_THE_GATE = "too_close gate_busy beam_blocked belt unconfirmed"
REASONS = {
    Reason(name): number
    for first, names in ((1, _SEEN), (21, _ON_THE_LINE + " crash"), (41, _AT_THE_GATE))
    for number, name in enumerate(names.split(), first)
}


class Written(NamedTuple):
    control: Control
    heartbeat: int
    recipe: int
    encoder_count: int

    @classmethod
    def of(cls, registers: list[int], order: WordOrder) -> "Written":
        control, *others = struct.unpack(f"{_sign(order)}3HI", struct.pack(f"{_sign(order)}5H", *registers))
        return cls(Control(control), *others)


class Read(NamedTuple):
    status: Status
    heartbeat: int
    state: PackMl
    error: Error
    recipe: int
    waiting: int
    acquisition: int
    part: int
    type: int
    gate: int
    reason: int
    score: int
    triggers: int
    sorted: int
    recheck: int
    lost: int

    def registers(self, order: WordOrder) -> list[int]:
        data = struct.pack(f"{_sign(order)}6H2I4H4I", *(value % 2**32 for value in self))
        return list(struct.unpack(f"{_sign(order)}{READ_COUNT}H", data))


def _sign(order: WordOrder) -> str:
    return ">" if order == "big" else "<"
