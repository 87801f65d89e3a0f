"""The simulated belt and the real firmware, in real time behind a pty."""

import itertools
import threading
import time
from contextlib import suppress

from sortline_hardware.simulator.belt import Load
from sortline_hardware.simulator.machine import BINS, Machine


class TrackingRig:
    """Feeds tiles of one type while `feeding` is set. A `camera` is wired to the controller."""

    def __init__(self, board, name, rate_per_min, camera=None):
        self.feeding, self.extra, self.camera = False, [], camera
        self._board, self._plugged = board, True
        loads = (self.extra.pop() if self.extra else Load([name], 56) for _ in itertools.count())
        self.machine = Machine(loads, rate_per_min)
        self._lock, self._closing = threading.Lock(), threading.Event()
        board.never_wait()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def toml(self, camera, more_for_gates=""):
        def table(settings):
            return "".join(f"{k} = {v!r}\n" for k, v in settings.model_dump(exclude_none=True).items())

        controller = table(self.machine.controller_settings(str(self._board.port)))
        gates = (f"[[gates]]\ntypes = ['{BINS[g.number]}']\n{table(g)}{more_for_gates}\n" for g in self.machine.gates)
        return f"[server]\nport = 0\n[camera]\n{camera}\n[controller]\n{controller}{''.join(gates)}"

    def unplug(self):
        self._plugged = False
        with self._lock:
            self._board.unplug()

    def plug(self):
        self._board.plug()
        self._board.never_wait()
        self._plugged = True

    def close(self):
        self._closing.set()
        self._thread.join()

    def _run(self):
        started_s = time.monotonic()
        while not self._closing.wait(0 if self._plugged else 0.005):
            with self._lock:
                plugged = self._plugged
                received = self._board.read(0.005) if plugged else b""
                now_us = round((time.monotonic() - started_s) * 1e6)
                said = self.machine.exchange(received, now_us, feeding=self.feeding)
                for at_us, _ in self.machine.belt.exposures if self.camera else ():
                    self.camera.pulse(at_s=started_s + at_us / 1e6)
                if plugged and said:
                    with suppress(BlockingIOError):
                        self._board.write(said)
