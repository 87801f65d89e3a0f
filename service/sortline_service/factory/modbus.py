"""The Modbus server's process. No load on the daemon holds up a trigger here, and no polling holds up the line."""

import asyncio
import ipaddress
import logging
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from sortline_service.factory.handshake import Handshake
from sortline_service.factory.registers import READ, READ_COUNT, WRITTEN, WRITTEN_COUNT, Written
from sortline_service.line.plc import ToLine
from sortline_service.link_settings import PlcSettings
from sortline_service.precedence import go_first

_READS, _WRITES = (3, 4), (6, 16, 23)  # function codes
_MOST_CONNECTIONS, _IDLE_S = 32, 60
_BEAT_S = 0.1


def run(daemon: Connection, settings: PlcSettings, line_address: str | None) -> None:
    """Tells the daemon ten times a second whether the PLC is there."""
    if line_address:  # the triggers come through here
        go_first()
    logging.disable()  # pymodbus would log each bad frame
    with suppress(OSError):  # the daemon is gone
        asyncio.run(_Exchange(daemon, settings, line_address).serve())


class _Handler(ServerRequestHandler):
    server: "_Server"

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        peer = self.transport and self.transport.get_extra_info("peername")
        if peer and (pdu.function_code in _READS or (pdu.function_code in _WRITES and self.server.admits(peer[0]))):
            await super().handle_request(pdu, addr)
        else:
            refusal = PDUexception(pdu.dev_id, pdu.function_code, ExcCodes.ILLEGAL_FUNCTION)
            refusal.transaction_id = pdu.transaction_id
            self.server_send(refusal, addr)


class _Server(ModbusTcpServer):
    admits: Callable[[str], bool]

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Handler(self, None, None, None)


class _Exchange:
    def __init__(self, daemon: Connection, settings: PlcSettings, line_address: str | None):
        self._daemon, self._settings, self._line_address = daemon, settings, line_address
        self._handshake = Handshake(settings.watchdog_ms / 1000, daemon.send, controls=bool(line_address))
        self._line: Connection | None = None
        self._writer = ""
        self._last: Written | None = None

    async def serve(self) -> None:
        self._loop, address = asyncio.get_running_loop(), (self._settings.host, self._settings.port)
        blocks = [
            SimData(WRITTEN, WRITTEN_COUNT, datatype=DataType.REGISTERS),
            SimData(READ, READ_COUNT, datatype=DataType.REGISTERS, readonly=True),
        ]
        device = SimDevice(0, blocks, action=self._access)  # 0 answers to every unit id
        server = _Server(device, address=address, max_connections=_MOST_CONNECTIONS, max_silence=_IDLE_S)
        server.admits = self._admits
        if not await server.listen():
            return
        if self._line_address:
            threading.Thread(target=self._accept, args=(self._line_address,), daemon=True).start()
        listening = threading.Thread(target=self._listen, args=(self._daemon, self._hear), daemon=True)
        listening.start()
        while listening.is_alive():
            self._handshake.watch(time.perf_counter())
            self._beat()
            self._daemon.send(bool(self._handshake.written))
            await asyncio.sleep(_BEAT_S)

    def _admits(self, peer: str) -> bool:
        if is_listed := ipaddress.ip_address(peer) in self._settings.writers:
            self._writer = peer
        return is_listed

    async def _access(
        self, _code: int, _first: int, address: int, count: int, registers: list[int], values: list[Any] | None
    ) -> None:
        order, now_s = self._settings.word_order, time.perf_counter()
        if values:
            registers[address : address + count] = values
            written = Written.of(registers[WRITTEN : WRITTEN + WRITTEN_COUNT], order)
            # A PLC whose program has stopped may go on sending the same. One that is new must first show its bits.
            if written != self._last and (self._handshake.written or address == WRITTEN):
                self._last = written
                self._handshake.write(written, self._writer, now_s)
        elif address >= READ:
            registers[READ : READ + READ_COUNT] = self._handshake.read(now_s).registers(order)

    def _hear(self, sender: Connection, message: Any) -> None:
        if sender in (self._daemon, self._line):
            self._handshake.hear(message, time.perf_counter())

    def _listen(self, sender: Connection, hear: Callable[[Connection, Any], None]) -> None:
        with suppress(EOFError, OSError, RuntimeError):  # the last once the loop has ended
            while True:
                self._loop.call_soon_threadsafe(hear, sender, sender.recv())

    def _accept(self, address: str) -> None:
        if sys.platform != "win32":
            Path(address).unlink(missing_ok=True)  # a predecessor's
        with Listener(address, authkey=multiprocessing.current_process().authkey) as listener:
            while True:
                with suppress(EOFError, OSError, multiprocessing.AuthenticationError):
                    line = listener.accept()
                    self._loop.call_soon_threadsafe(self._attach, line)
                    self._listen(line, self._hear)
                    self._loop.call_soon_threadsafe(self._attach, None)

    def _attach(self, line: Connection | None) -> None:
        self._line = line
        self._handshake.attach(self._tell_line if line and self._handshake.written else None)
        self._beat()

    def _beat(self) -> None:
        """Without a PLC, the line is sent away, and keeps trying."""
        self._tell_line(is_there := bool(self._handshake.written))
        self._line = self._line if is_there else None

    def _tell_line(self, message: ToLine) -> None:
        if self._line:
            with suppress(OSError):
                self._line.send(message)
