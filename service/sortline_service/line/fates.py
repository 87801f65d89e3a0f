"""Puts what a tracking controller reports into the part's record, also one from before a restart."""

from collections import OrderedDict
from collections.abc import Iterable

from sortline_hardware.controllers import Key, Report
from sortline_hardware.controllers.tracking_protocol import REMEMBERED_PARTS
from sortline_service.records import Outcome, Reason, Record

_UNFIRED = {
    "passed": Reason.NO_GATE,
    "late": Reason.TOO_LATE,
    "close": Reason.TOO_CLOSE,
    "busy": Reason.GATE_BUSY,
    "blocked": Reason.BEAM_BLOCKED,
    "belt": Reason.BELT,
    "picture": Reason.NO_PICTURE,
    "stopped": Reason.STOPPED,
    "link": Reason.LINK_LOST,
    "full": Reason.OVERLOAD,
}


class Fates:
    def __init__(self, earlier: Iterable[Record]):
        self.riding: dict[Key, Record] = {}  # their gate has been named to the controller
        self._recent: OrderedDict[Key, tuple[Record, float | None]] = OrderedDict()
        for record in earlier:
            self.add(record, None)

    def add(self, record: Record, triggered_s: float | None) -> None:
        if record.key:
            self._recent[record.key] = (record, triggered_s)
            if len(self._recent) > REMEMBERED_PARTS:
                self._recent.popitem(last=False)

    def settle(self, report: Report, now_s: float) -> Record | None:
        """Gives the record if the report has changed it."""
        riding = self.riding.pop(report.key, None)
        record, triggered_s = self._recent.get(report.key, (riding, None))
        fired = report.fate in ("fired", "confirmed", "unconfirmed")
        if not record or record.fate_known or (record.outcome is Outcome.RECHECK and not fired):
            return None
        if triggered_s is not None:
            record.reported_ms = round((now_s - triggered_s) * 1000, 2)
        if not fired:
            record.recheck(_UNFIRED.get(report.fate, Reason.LINK_LOST))
        elif report.fate == "unconfirmed":
            record.gate, record.outcome, record.reason = report.gate, Outcome.LOST, Reason.UNCONFIRMED
        else:
            record.gate, record.outcome, record.reason = report.gate, Outcome.SORTED, Reason.IDENTIFIED
            record.confirmed = report.fate == "confirmed"
        return record

    def lose_all(self, reason: Reason) -> list[Record]:
        """They count as lost until the controller tells otherwise."""
        lost, self.riding = list(self.riding.values()), {}
        for record in lost:
            record.outcome, record.reason = Outcome.LOST, reason
        return lost
