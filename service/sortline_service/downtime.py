"""Divides time into spells in which the line was in one condition. No I/O and no clock."""

from collections.abc import Collection
from dataclasses import dataclass, replace

_BLOCKING = ("controller", "camera", "jam", "encoder")  # the alarms under which a running line sorts nothing
_JUMP_S = 30


@dataclass(frozen=True)
class Spell:
    id: int
    condition: str
    from_s: float
    until_s: float


def condition(state: str, alarms: Collection[str]) -> str:
    return next((code for code in _BLOCKING if code in alarms), state) if state == "running" else state


def continued(spell: Spell, now: str, wall_s: float) -> list[Spell]:
    """The spells that have changed, the present one last. A jump of the clock belongs to none."""
    if not 0 <= wall_s - spell.until_s < _JUMP_S:
        return [spell, Spell(spell.id + 1, now, wall_s, wall_s)]
    longer = replace(spell, until_s=wall_s)
    return [longer] if now == spell.condition else [longer, Spell(spell.id + 1, now, wall_s, wall_s)]
