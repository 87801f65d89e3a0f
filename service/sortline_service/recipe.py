"""A model, its thresholds and the gate of each type: all that turns a picture into a gate."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sortline_service.config import Config, Switch, route
from sortline_service.records import Reason
from sortline_service.vision import Detection
from sortline_service.vision.model_file import Manifest
from sortline_service.vision.verdict import at_switch, judge


class Decision(NamedTuple):
    gate: int  # 0 is recheck
    reason: Reason
    best: Detection | None


def id_of(facts: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Recipe:
    model: str
    manifest: Manifest
    gates: dict[str, int]  # by type
    switch: Switch | None = None
    id: str = field(init=False)

    def __post_init__(self) -> None:
        # Not cached later, since another thread may then be pickling the recipe for the daemon.
        object.__setattr__(self, "id", id_of(self.facts()))

    @classmethod
    def of(cls, config: Config, model: str, manifest: Manifest) -> "Recipe":
        """Raises ValueError if the gates name a type that the model lacks."""
        routes = route(config.gates, manifest.types)
        return cls(model, manifest, {name: gate.number for name, gate in routes.items()}, config.switch)

    def facts(self) -> dict[str, Any]:
        switch = self.switch and self.switch.model_dump(exclude_none=True)
        thresholds = self.manifest.thresholds.model_dump()
        return {"model": self.model, "thresholds": thresholds, "gates": self.gates, "switch": switch}

    def decide(self, found: Sequence[Detection], size: tuple[int, int]) -> Decision:
        if switch := self.switch:
            found = at_switch(found, switch.axis, switch.place_px, switch.gap_px or size[switch.axis] / 10)
        return self.name(found, size)

    def name(self, found: Sequence[Detection], size: tuple[int, int]) -> Decision:
        """For parts that would go through a gate together."""
        best, doubt = judge(found, size, self.manifest)
        if doubt or not best:
            return Decision(0, Reason(doubt or Reason.NO_PART), best)
        gate = self.gates.get(best.type, 0)
        return Decision(gate, Reason.IDENTIFIED if gate else Reason.NO_GATE, best)
