"""What is wrong with the line now, and what to do about it."""

from collections.abc import Mapping

from sortline_hardware.keeper import Health
from sortline_service.line.messages import Alarm
from sortline_service.records import Outcome, Reason, Record

RECHECK_RUN = 10


class Alarms:
    def __init__(self, trained_size: tuple[int, int] | None):
        self.journal_problem: str | None = None
        self.odd_size: tuple[int, int] | None = None  # of the last picture, if the model does not suit it
        self._trained_size = trained_size
        self._rechecks = 0

    def count(self, record: Record) -> None:
        if record.reason is not Reason.STOPPED:
            self._rechecks = 0 if record.outcome is Outcome.SORTED else self._rechecks + 1

    def active(self, devices: Mapping[str, Health]) -> list[Alarm]:
        alarms = [
            Alarm(role, f"Check the {role}'s cable and power. It reconnects by itself. ({health.problem})")
            for role, health in devices.items()
            if not health.ok
        ]
        if self.journal_problem:
            advice = "Parts cannot be recorded, so the line has stopped. Free some disk space, then press Start."
            alarms.append(Alarm("journal", f"{advice} ({self.journal_problem})"))
        if self._rechecks >= RECHECK_RUN:
            advice = "Check the light, the lens, and that these are the types that the model knows."
            alarms.append(Alarm("rechecks", f"The last {self._rechecks} parts all went to recheck. {advice}"))
        if self.odd_size and self._trained_size:
            sizes = "The camera gives {} x {} pictures, and the model learnt from {} x {}."
            advice = "Parts go to recheck, since their size may mislead. Set the camera as it was, or train again."
            alarms.append(Alarm("picture_shape", f"{sizes.format(*self.odd_size, *self._trained_size)} {advice}"))
        return alarms
