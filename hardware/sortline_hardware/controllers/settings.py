"""The [controller] table."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from sortline_hardware.settings import Table, lower


class PlainSettings(Table):
    kind: Annotated[Literal["plain"], BeforeValidator(lower)] = "plain"
    port: str = Field(min_length=1)
    baud: int = Field(115200, gt=0)
    trigger: str = "TRIG"
    command: str = "SORT {part} {gate}"
    debounce_ms: float = Field(5, ge=0, le=1000)
    deadline_ms: float = Field(250, gt=0, le=60_000)

    @field_validator("trigger", "command")
    @classmethod
    def _one_line(cls, text: str) -> str:
        if not re.fullmatch(r"[ -~]{1,100}", text := text.strip()):
            raise ValueError("must be one line of up to 100 ASCII characters")
        return text

    @field_validator("command")
    @classmethod
    def _known_fields(cls, command: str) -> str:
        try:
            commands = {command.format(part=1, trigger=1, gate=gate) for gate in (0, 1)}
        except (LookupError, ValueError, AttributeError, TypeError):
            raise ValueError("may hold only {part}, {gate} and {trigger} in braces") from None
        if len(commands) == 1:
            raise ValueError("must hold {gate}")
        return command
