"""Runs `sortline train` on the line's own pictures, in a process that yields to the line."""

import os
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sortline_hardware.errors import InputError
from sortline_service.classroom import Classroom
from sortline_service.cookbook import Cookbook
from sortline_service.extras import has_extra
from sortline_service.precedence import LAST_ON_WINDOWS, go_last
from sortline_service.supervisor import Supervisor
from sortline_service.vision.model_file import Model
from sortline_service.words import RefusedError


@dataclass(frozen=True)
class Progress:
    state: Literal["idle", "running", "done", "failed", "cancelled"] = "idle"
    minutes: float = 0
    started_s: float = 0
    remark: str = ""  # the last line that training printed
    model: str | None = None

    @property
    def share(self) -> float:
        """By the clock, since training spends its minutes."""
        return min((time.monotonic() - self.started_s) / 60 / self.minutes, 0.99) if self.state == "running" else 0


class Retraining:
    def __init__(self, data: Path, line: Supervisor, classroom: Classroom, cookbook: Cookbook):
        self.progress = Progress()
        self.folder, self._classroom, self._cookbook = data / "training", classroom, cookbook
        self._line = line
        self._process: subprocess.Popen[str] | None = None
        self._thread = threading.Thread()
        self._lock = threading.Lock()

    def start(self, minutes: float) -> None:
        if not has_extra("train"):
            raise RefusedError("no_training")
        self._cookbook.require_room()
        with self._lock:
            if self._thread.is_alive():
                raise RefusedError("busy")
            self.progress = Progress("running", minutes, time.monotonic())
            self._thread = threading.Thread(target=self._run, name="retraining", daemon=True)
            self._thread.start()

    def close(self) -> None:
        """Cancels a run."""
        with self._lock:
            if self.progress.state == "running":
                self.progress = Progress("cancelled")
            if self._process:
                self._process.kill()

    def _run(self) -> None:
        try:
            ending = replace(self.progress, state="done", model=self._cookbook.keep_model(self._train()), remark="")
        except Exception as error:  # whatever it is, the page must not go on showing a run
            ending = replace(self.progress, state="failed", remark=str(error))
        for spent in ("pictures", "retrained.work"):  # the model's report stays
            shutil.rmtree(self.folder / spent, ignore_errors=True)
        with self._lock:
            self._process, self.progress = None, ending if self.progress.state == "running" else self.progress

    def _train(self) -> Path:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        with (self.folder / "pictures.zip").open("w+b") as file:
            self._classroom.write_dataset(file)
            zipfile.ZipFile(file).extractall(self.folder / "pictures")
        (self.folder / "pictures.zip").unlink()
        if not (self.folder / "pictures").exists():
            raise RefusedError("no_pictures")
        out, model = self.folder / "retrained.sortline", self._classroom.model
        manifest = Model.read(model).manifest
        levels = manifest.levels if isinstance(manifest.levels, str) else "{}-{}".format(*manifest.levels)
        command = [sys.executable, "-m", "sortline_cli", "train", str(self.folder / "pictures"), f"--out={out}"]
        command += [f"--minutes={self.progress.minutes}", f"--levels={levels}", "--no-mirror"]
        command += [f"--start={model if manifest.architecture.is_default else 'bundled'}"]
        command += [f"--size={max(manifest.input_size)}"] if manifest.learnt_count else []
        # A GPU does not let the line go first, so training keeps off one that sorts.
        environment = os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if self._line.snapshot.model.device == "cuda" else {})
        with self._lock:
            if self.progress.state != "running":
                raise InputError("cancelled")
            process = self._process = subprocess.Popen(
                command,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=environment,
                creationflags=LAST_ON_WINDOWS,
            )
        with process:
            go_last(process.pid)
            for line in process.stderr or ():
                with self._lock:
                    self.progress = replace(self.progress, remark=line.strip().removeprefix("sortline: "))
        if process.returncode:
            raise InputError(self.progress.remark)
        return out
