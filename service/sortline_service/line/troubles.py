"""What is wrong with the line now, and what to do about it."""

from collections.abc import Mapping

from sortline_hardware.keeper import Health
from sortline_service.alarms import Trouble
from sortline_service.records import Outcome, Reason, Record

RECHECK_RUN = 10
_BELT = {
    "jammed": Trouble(
        "jam", "The light beam has been blocked for too long. Clear the jam, or clean and align the switch."
    ),
    "uncounted": Trouble(
        "encoder", "The belt moves, but its encoder does not count forward. Check the encoder's wheel and cable."
    ),
}


class Troubles:
    def __init__(self, trained_size: tuple[int, int] | None):
        self.journal_problem: str | None = None
        self.restarted = False  # the controller has, while the line ran
        self.odd_size: tuple[int, int] | None = None  # of the last picture, if the model does not suit it
        self._trained_size = trained_size
        self._rechecks = 0
        self._unconfirmed: set[int] = set()  # the gates whose last part was not seen in its bin

    def on_start(self) -> None:
        self.journal_problem, self.restarted = None, False

    def count(self, record: Record) -> None:
        if record.outcome is Outcome.SORTED or record.reason is Reason.DRY_RUN:
            self._rechecks = 0
        elif record.outcome is Outcome.RECHECK and record.reason is not Reason.STOPPED:
            self._rechecks += 1
        if record.gate and record.reason is Reason.UNCONFIRMED:
            self._unconfirmed.add(record.gate)
        elif record.gate and record.confirmed:
            self._unconfirmed.discard(record.gate)

    def present(self, devices: Mapping[str, Health], belt: str) -> list[Trouble]:
        troubles = [
            Trouble(role, f"Check the {role}'s cable and power. It reconnects by itself. ({health.problem})")
            for role, health in devices.items()
            if not health.ok
        ]
        if belt in _BELT:
            troubles.append(_BELT[belt])
        explained = bool(troubles or self.odd_size)  # a run of rechecks then needs no alarm of its own
        if self.restarted:
            advice = "The controller has restarted, so the line has stopped. Check its power, then press Start."
            troubles.append(Trouble("controller_restart", advice))
        if self.journal_problem:
            advice = "Parts cannot be recorded, so the line has stopped. Free some disk space, then press Start."
            troubles.append(Trouble("journal", f"{advice} ({self.journal_problem})"))
        if self._unconfirmed:
            gates = ", ".join(map(str, sorted(self._unconfirmed)))
            advice = "Check the air, the valve and the bin's sensor, and look for the part in the bins behind it."
            troubles.append(Trouble("unconfirmed", f"Gate {gates} fired, but no part was seen in its bin. {advice}"))
        if self._rechecks >= RECHECK_RUN and not explained:
            advice = "Check the light, the lens, the spacing, and that these are the types that the model knows."
            troubles.append(Trouble("rechecks", f"{RECHECK_RUN} or more parts in a row went to recheck. {advice}"))
        if self.odd_size and self._trained_size:
            sizes = "The camera gives {} x {} pictures, and the model learnt from {} x {}."
            advice = "Parts go to recheck, since their size may mislead. Set the camera as it was, or train again."
            troubles.append(Trouble("picture_shape", f"{sizes.format(*self.odd_size, *self._trained_size)} {advice}"))
        return troubles
