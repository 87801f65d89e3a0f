"""Trigger to command, as a board sees it: a pty, harvesters, the student, the identity check and the journal."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import cv2
import psutil
from playwright.sync_api import sync_playwright

from rigs import gentl
from rigs.line import COMMAND, Board, Daemon, line_toml
from rigs.peers import Broker, free_port
from sortline_hardware.pictures import read_picture
from sortline_service.vision.model_file import Model

VIEWS = ["run"] * 7 + ["setup", "parts", "reports"]
_PAUSE_S = 0.02
_IDLE_S = 5


@dataclass
class Line:
    model: Path
    pictures: list
    device: str
    data: Path

    @contextmanager
    def running(self, more_toml=""):
        """Gives the daemon, and a function that sends pictures through it and gives their times in ms."""
        with tempfile.TemporaryDirectory() as name, patch.dict("os.environ", SORTLINE_RIG=f"{name}/rig"):
            folder = Path(name)
            rig, board = gentl.CameraRig(gentl.build(folder), folder / "rig"), Board(folder / "board")
            camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\n"
            camera += "region = [0, 0, {1}, {0}]".format(*read_picture(self.pictures[0]).shape)
            toml = line_toml(board, camera, Model.read(self.model).manifest.types, model=self.model) + more_toml

            def sort(pictures, pause_s=_PAUSE_S):
                times_ms = []
                for path in pictures:
                    rig.show(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
                    time.sleep(pause_s)
                    started = time.perf_counter()
                    board.write(b"TRIG\n")
                    board.command()
                    times_ms.append((time.perf_counter() - started) * 1000)
                return times_ms

            started = time.perf_counter()
            toml = toml.replace("[model]", f"[model]\ndevice = '{self.device}'")
            with closing(rig), closing(Daemon(folder, toml)) as daemon:
                self.ready_s = time.perf_counter() - started
                yield daemon.start(), sort


def alone(line):
    with line.running() as (daemon, sort):
        times_ms = {"20 ms apart": sort(line.pictures), "500 ms apart": sort(line.pictures[::32], 0.5)}
        assert daemon.status()["counts"]["triggers"] == sum(map(len, times_ms.values()))
        processes = [main := psutil.Process(daemon.process.pid), *main.children()]
        before_s = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(_IDLE_S)
        spent_s = sum(sum(process.cpu_times()[:2]) for process in processes) - before_s
        megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    print(f"Ready in {line.ready_s:.1f} s; RSS {megabytes:.0f} MB; idle CPU {spent_s / _IDLE_S:.1%} of one core")
    return times_ms


def with_links(line):
    """Three daemons take turns. The live peers are a broker, a robot, and mbpoll reading every 11 ms."""

    def tables(plc, robot, broker):
        return (
            f"[plc]\nport = {plc}\n[robot]\nport = {robot}\ndirection = 'right'\nspeed_mm_s = 20000\n"
            f"[mqtt]\nhost = '127.0.0.1'\nport = {broker}\ntopic = 'a'\n[calibration]\nresidual_mm = 0\n"
            "picture_size = [{1}, {0}]\nto_mm = [1, 0, 0, 0, 1, 0, 0, 0, 1]".format(
                *read_picture(line.pictures[0]).shape
            )
        )

    with ExitStack() as stack:
        folder, plc, robot = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port(), free_port()
        broker = stack.enter_context(closing(Broker(("mosquitto", "mosquitto_sub"), folder)))
        more = {"no links": "", "all links, peers dead": tables(*(free_port() for _ in range(3)))}
        more["all links, peers live"] = tables(plc, robot, broker.port)
        lines = {name: stack.enter_context(line.running(toml)) for name, toml in more.items()}
        time.sleep(2)
        stack.enter_context(socket.create_connection(("127.0.0.1", robot)))
        poll = ["mbpoll", "-0", "-p", str(plc), "-r", "100", "-c", "22", "-l", "11", "-o", "10", "127.0.0.1"]
        stack.callback(subprocess.Popen(poll, stdout=subprocess.DEVNULL).kill)
        times_ms = {name: [] for name in lines}
        for turn in range(6):
            for name, (_, sort) in lines.items():
                times_ms[name] += sort(line.pictures[turn::12])
        return times_ms


def in_a_crowd(line):
    """The browser and the training yield, as a browser on another PC and the page's own retraining do."""
    with line.running() as (daemon, sort), tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [*COMMAND, "train", line.data, "--out", f"{folder}/a.sortline", "--start", line.model]
        training = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.nice(19))
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for view in VIEWS:
                (page := browser.new_page()).goto(f"{daemon.url}/#{view}")
                page.locator("#state.running").wait_for()
            for process in psutil.Process().children(recursive=True):
                for thread in process.threads() if "chrom" in process.name() else ():
                    os.setpriority(os.PRIO_PROCESS, thread.id, 19)
            next(remark for remark in training.stderr if remark.startswith("student"))
            return {"ten pages and a training": sort(line.pictures)}
        finally:
            training.kill()


TRIALS = {"line": alone, "links": with_links, "crowd": in_a_crowd}
