"""GenICam cameras, through harvesters and the maker's GenTL producer.

One thread must own the camera: two in the node map deadlock the interpreter. It should not be the
main thread, whose SIGINT handler harvesters would replace.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from genicam import genapi, gentl
from harvesters.core import Callback, Harvester

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.genicam_nodes import configure
from sortline_hardware.cameras.pairing import Arrival, OutOfStepError, Pairing, ids_between
from sortline_hardware.cameras.pixels import PixelFormat
from sortline_hardware.cameras.settings import GenicamSettings
from sortline_hardware.errors import DeviceError
from sortline_hardware.levels import Frame

_BUFFERS = 16
_POLL_S = 0.0001
_PROBE_EVERY_S = 0.5


class _Incomplete(Callback):  # type: ignore[misc]
    """`try_fetch` gives None for an incomplete frame as for no frame. This tells them apart."""

    seen = False

    def emit(self, context: object = None) -> None:  # noqa: ARG002
        self.seen = True


class GenicamCamera:
    def __init__(self, settings: GenicamSettings):
        self.name = f"camera {settings.serial or settings.producer.name}"
        self.idle_s = 0.05 if settings.trigger == "software" else 0.002
        self._settings = settings
        self._slack_s, self._timeout_s = settings.slack_ms / 1000, settings.timeout_ms / 1000
        self._pairing = Pairing(self._slack_s, self._timeout_s)
        self._incomplete = _Incomplete()
        self._harvester: Any = None
        self._acquirer: Any = None
        self._last_id: int | None = None
        self._probed_s = 0.0

    @property
    def counts(self) -> dict[str, int]:
        return {"stray_frames": self._pairing.strays}

    def open(self) -> None:
        if not self._settings.producer.is_file():  # harvesters would only find no cameras
            raise DeviceError(f"{self.name}: the GenTL producer {self._settings.producer} is not there")
        with self._guard():
            self._harvester = Harvester()
            try:
                self._harvester.add_file(str(self._settings.producer), check_validity=True)
            except OSError as error:
                raise ValueError(f"the GenTL producer does not load: {error}") from error
            self._harvester.update()
            self._acquirer = self._harvester.create(self._choose())
            # While it waits, fetch holds the GIL. So it does not wait, and this thread polls.
            self._acquirer.timeout_period_on_update_event_data_call = 0
            self._acquirer.num_buffers = max(_BUFFERS, self._acquirer.min_num_buffers)
            self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
            configure(self._nodes, self._settings)
            self._format = PixelFormat.named(self._nodes.PixelFormat.value)
            self._size = (self._nodes.Width.value, self._nodes.Height.value)
            self._restart()

    def close(self) -> None:
        acquirer, harvester, self._acquirer, self._harvester = self._acquirer, self._harvester, None, None
        # After an unplug each step may raise, and each is still needed.
        with suppress(Exception):
            acquirer.stop()
        with suppress(Exception):
            acquirer.destroy()
        with suppress(Exception):
            harvester.image_acquirers.clear()  # or `reset` would stumble over the same one
            harvester.reset()

    def idle(self) -> None:
        with self._guard():
            self._collect()
            if time.perf_counter() - self._probed_s > _PROBE_EVERY_S:
                self._probe()

    def grab(self, shot: Shot) -> Frame:
        with self._guard():
            try:
                return self._paired(shot) if self._settings.trigger == "hardware" else self._taken_now(shot)
            except MissedPictureError as error:
                self._probe()
                if isinstance(error, OutOfStepError):
                    self._restart()
                raise MissedPictureError(f"{self.name}: {error}") from error

    def look(self) -> Frame:
        if self._settings.trigger == "hardware":
            raise MissedPictureError(f"{self.name}: waits for the switch")
        return self.grab(Shot(0, time.perf_counter()))

    @property
    def _nodes(self) -> Any:
        return self._acquirer.remote_device.node_map  # never kept: an old node segfaults

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (gentl.GenericException, genapi.GenericException, ValueError) as error:
            problem = f"{self.name}: {' '.join(str(error).split())}"
        else:
            return
        raise DeviceError(problem)  # outside the handler, so that no traceback holds on to a node

    def _choose(self) -> int:
        serials = [str(found.serial_number) for found in self._harvester.device_info_list]
        wanted = self._settings.serial
        if wanted in serials:
            return serials.index(wanted)
        if not serials:
            raise ValueError("the producer finds no camera; check its cable and power")
        if wanted is None and len(serials) == 1:
            return 0
        problem = "no camera has this serial number" if wanted else "set serial to choose a camera"
        raise ValueError(f"{problem}; found {', '.join(serials)}")

    def _restart(self) -> None:
        self._acquirer.stop()
        starting_s = time.perf_counter()
        self._acquirer.start()
        self._pairing.reset(starting_s, time.perf_counter())
        self._last_id = None

    def _probe(self) -> None:
        """An unplugged camera only sends no frames. Reading a node past the cache raises."""
        self._probed_s = time.perf_counter()
        self._nodes.Width.get_value(False, True)

    def _paired(self, shot: Shot) -> Frame:
        while True:
            self._collect()
            if (picture := self._pairing.claim(shot, time.perf_counter())) is not None:
                return picture
            time.sleep(_POLL_S)

    def _taken_now(self, shot: Shot) -> Frame:
        self._collect()
        software = self._settings.trigger == "software"
        if (asked_s := time.perf_counter()) > min(shot.at_s + self._slack_s, shot.next_at_s):
            raise MissedPictureError("the part had moved on before the camera was free")
        if software:
            self._nodes.TriggerSoftware.execute()
        exposed_s = time.perf_counter()
        while not (frame := self._fetch(decode=True)):
            if time.perf_counter() > asked_s + self._timeout_s:
                raise (OutOfStepError if software else MissedPictureError)("no frame came")
            time.sleep(_POLL_S)
        last_id, self._last_id = self._last_id, frame.id
        if frame.id is None or frame.picture is None:
            raise MissedPictureError("the frame came incomplete")
        if software and last_id is not None and ids_between(last_id, frame.id):
            raise OutOfStepError(f"frame {frame.id} followed frame {last_id}")
        if not software and frame.at_s > shot.next_at_s:
            raise MissedPictureError("no frame came before the next part")
        shot.taken_by_s = exposed_s if software else frame.at_s
        return frame.picture

    def _collect(self) -> None:
        """Empties the buffers. Only a hardware trigger's frames are of any use."""
        wanted = self._settings.trigger == "hardware"
        for _ in range(2 * _BUFFERS):  # a free-running camera refills them
            if not (frame := self._fetch(decode=wanted)):
                return
            self._last_id = frame.id
            if wanted:
                self._pairing.add(frame)
            elif self._settings.trigger == "software":
                self._pairing.strays += 1

    def _fetch(self, *, decode: bool) -> Arrival | None:
        self._incomplete.seen = False
        buffer = self._acquirer.try_fetch(timeout=2e-5, is_raw=True)  # 0 would wait for ever
        at_s = time.perf_counter()
        if buffer is None:
            return Arrival(None, at_s, None) if self._incomplete.seen else None
        try:
            padding = stamp_ns = 0
            with suppress(gentl.GenericException):  # a producer need not answer this
                padding = buffer.padding_x
            with suppress(gentl.GenericException):  # nor this
                stamp_ns = buffer.timestamp_ns
            picture = self._format.decode(buffer.raw_buffer, *self._size, padding) if decode else None
            return Arrival(buffer.frame_id, at_s, picture, stamp_ns / 1e9 or None)
        finally:
            buffer.parent.queue_buffer(buffer)
