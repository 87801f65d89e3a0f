"""The log: words on a terminal, and otherwise one JSON object a line."""

import json
import logging
import queue
import sys
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener


class _Json(logging.Formatter):
    """A message's `extra={"facts": ...}` become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(entry | getattr(record, "facts", {}), default=str)


def start_logging() -> None:
    """It never waits, since a console in which someone has selected text takes no output."""
    records: queue.Queue[logging.LogRecord] = queue.Queue(1000)
    logging.raiseExceptions = False  # what does not fit in the queue is dropped
    logging.basicConfig(format="%(message)s", handlers=[QueueHandler(records)])
    for package in ("sortline_hardware", "sortline_service"):
        logging.getLogger(package).setLevel(logging.INFO)
    console = logging.StreamHandler()
    console.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s") if sys.stderr.isatty() else _Json())
    QueueListener(records, console).start()
