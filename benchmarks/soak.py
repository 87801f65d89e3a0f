"""Runs `sortline serve` for a long time on the simulated belt with the real firmware, or floods it."""

import argparse
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from rigs import gentl
from rigs.line import Board, Daemon, line_toml, wait_for
from rigs.tracking import TrackingRig
from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import TYPES, Tile


def camera_table(rig, trigger):
    return f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\ntrigger = '{trigger}'"


def watch(daemon, minutes):
    started_s, process = time.monotonic(), psutil.Process(daemon.process.pid)
    for tenth in range(1, 11):
        while time.monotonic() < started_s + 6 * minutes * tenth:
            time.sleep(0.3)
            status = daemon.status()  # as an open page does
        megabytes = sum(one.memory_info().rss for one in (process, *process.children())) / 1e6
        print(f"{minutes * tenth / 10:5.1f} min {megabytes:6.1f} MB {status['counts']}", flush=True)


def soak(folder, board, rig, rate, minutes):
    camera = camera_table(rig, "hardware")
    with closing(TrackingRig(board, "H", rate, rig)) as plant, closing(Daemon(folder, plant.toml(camera))) as daemon:
        daemon.start()
        plant.feeding = True
        watch(daemon, minutes)
        plant.feeding = False
        wait_for(lambda: not plant.machine.belt.loads)
        print("In the simulated bins:", plant.machine.tally())


def flood(folder, board, rig, rate, minutes):
    """Through a plain board, since no belt carries this many."""
    sent, answered, ending = 0, 0, threading.Event()

    def send():
        nonlocal sent
        started_s = time.monotonic()
        while not ending.wait(0.001):
            due = int((time.monotonic() - started_s) * rate / 60)
            board.write(b"".join(b"TRIG %d\n" % number for number in range(sent, due)))
            sent = due

    def listen():
        nonlocal answered
        while data := board.read(3):
            answered += data.count(b"\n")

    with closing(Daemon(folder, line_toml(board, camera_table(rig, "software"), "H"))) as daemon:
        daemon.start()
        threads = [threading.Thread(target=work) for work in (send, listen)]
        for thread in threads:
            thread.start()
        watch(daemon, minutes)
        ending.set()
        for thread in threads:
            thread.join()
    print(f"{sent} triggers, {answered} commands")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=3000, help="triggers a minute")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--flood", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, patch.dict("os.environ", SORTLINE_RIG=f"{name}/rig"):
        folder = Path(name)
        with closing(gentl.CameraRig(gentl.build(folder), folder / "rig")) as rig:
            rig.show(render([Tile("H", TYPES["H"], 0.4, False, 1, 80, 60)], np.random.default_rng(0)))
            run = flood if arguments.flood else soak
            run(folder, Board(folder / "board"), rig, arguments.rate, arguments.minutes)
        with closing(sqlite3.connect(folder / "data" / "sortline.db")) as db:
            for row in db.execute("SELECT count(*), outcome, reason FROM parts GROUP BY 2, 3 ORDER BY 1 DESC"):
                print("{:9} {}: {}".format(*row))
            times_ms = [ms for (ms,) in db.execute("SELECT command_ms FROM parts WHERE outcome = 'sorted'")]
        print(
            "Trigger to command, ms: median {:.1f}, 99th {:.1f}, most {:.1f}".format(
                *np.percentile(times_ms, [50, 99, 100])
            )
        )
        print(f"Database: {(folder / 'data' / 'sortline.db').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
