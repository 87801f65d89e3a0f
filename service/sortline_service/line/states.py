"""The line's states. All changes stand in `NEXT`; any other event changes nothing.

Gates fire only while it is running. A dry run decides and records, and sends gate 0. Whatever goes
wrong leads to stopped, and only a person's order leads out of there.
"""

from enum import StrEnum


class State(StrEnum):
    STOPPED = "stopped"
    RUNNING = "running"
    DRY_RUN = "dry_run"
    FAULT = "fault"  # as the daemon sees a line process that is down or silent; its successor begins stopped


class Event(StrEnum):
    START = "start"
    DRY_RUN = "dry_run"
    STOP = "stop"
    CANNOT_RECORD = "cannot_record"
    CONTROLLER_RESTARTED = "controller_restarted"


NEXT = {
    (State.STOPPED, Event.START): State.RUNNING,
    (State.STOPPED, Event.DRY_RUN): State.DRY_RUN,
    (State.RUNNING, Event.DRY_RUN): State.DRY_RUN,
    (State.RUNNING, Event.STOP): State.STOPPED,
    (State.RUNNING, Event.CANNOT_RECORD): State.STOPPED,
    (State.RUNNING, Event.CONTROLLER_RESTARTED): State.STOPPED,
    (State.DRY_RUN, Event.START): State.RUNNING,
    (State.DRY_RUN, Event.STOP): State.STOPPED,
    (State.DRY_RUN, Event.CANNOT_RECORD): State.STOPPED,
    (State.DRY_RUN, Event.CONTROLLER_RESTARTED): State.STOPPED,
}
