"""Tracking, decisions and alarms, which do no I/O, and the loop that drives them."""

from sortline_service.child import Child
from sortline_service.config import Config


def spawn_line(config: Config, source: str) -> Child:
    """`source` names the configuration in messages. The process waits for its `Setup`."""
    return Child("sortline_service.line.process:run", config, source)
