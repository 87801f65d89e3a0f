"""What is wrong with the line now."""

from collections.abc import Mapping

from sortline_hardware.keeper import Health
from sortline_service.alarms import Trouble
from sortline_service.records import Outcome, Reason, Record

RECHECK_RUN = 10
_BELT = {"jammed": Trouble("jam"), "uncounted": Trouble("encoder")}


class Troubles:
    def __init__(self) -> None:
        self.journal_problem: str | None = None
        self.restarted = False  # the controller has, while the line ran
        self.odd_sizes: list[tuple[int, int]] = []  # of the last picture and of the model's, if they do not suit
        self.shallow = False  # the last frame had 8 bits, and the model needs counts
        self._rechecks = 0
        self._unconfirmed: set[int] = set()  # the gates whose last part was not seen in its bin

    def on_start(self) -> None:
        self.journal_problem, self.restarted = None, False

    def count(self, record: Record) -> None:
        if record.outcome is Outcome.SORTED or record.reason is Reason.DRY_RUN:
            self._rechecks = 0
        elif record.outcome is Outcome.RECHECK and record.reason not in (Reason.STOPPED, Reason.SOFTWARE_TRIGGER):
            self._rechecks += 1
        if record.gate and record.reason is Reason.UNCONFIRMED:
            self._unconfirmed.add(record.gate)
        elif record.gate and record.confirmed:
            self._unconfirmed.discard(record.gate)

    def present(self, devices: Mapping[str, Health], belt: str) -> list[Trouble]:
        troubles = [Trouble(role, health.problem or "") for role, health in devices.items() if not health.ok]
        if belt in _BELT:
            troubles.append(_BELT[belt])
        if self.shallow:
            troubles.append(Trouble("picture_depth"))
        explained = bool(troubles or self.odd_sizes)  # a run of rechecks then needs no alarm of its own
        if self.restarted:
            troubles.append(Trouble("controller_restart"))
        if self.journal_problem:
            troubles.append(Trouble("journal", self.journal_problem))
        if self._unconfirmed:
            troubles.append(Trouble("unconfirmed", ", ".join(map(str, sorted(self._unconfirmed)))))
        if self._rechecks >= RECHECK_RUN and not explained:
            troubles.append(Trouble("rechecks", str(RECHECK_RUN)))
        if self.odd_sizes:
            troubles.append(Trouble("picture_shape", " / ".join(f"{w} x {h}" for w, h in self.odd_sizes)))
        return troubles
