"""Progress on standard error: bars on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TaskID, TextColumn

_LOG_EVERY_S = 60


@contextmanager
def progress() -> Iterator[Callable[[str, float, str], None]]:
    """Gives a function of the stage's name, the share done and a remark."""
    console = Console(stderr=True, highlight=False, markup=False)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[remark]}"))
    stages: dict[str, TaskID] = {}
    logged_s = time.monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bars:

        def report(stage: str, share: float, remark: str) -> None:
            nonlocal logged_s
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1, remark="")
            bars.update(stages[stage], completed=share, remark=remark)
            if not console.is_terminal and time.monotonic() - logged_s > _LOG_EVERY_S:
                logged_s = time.monotonic()
                console.print(f"{stage} {min(share, 1):.0%} {remark}")

        yield report
