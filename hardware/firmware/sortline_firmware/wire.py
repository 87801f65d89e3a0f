"""The lines between controller and PC: `WORD boot sequence clock fields *checksum`. Both ends use this."""

from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MASK = (1 << 30) - 1  # clocks and belt positions wrap here, as a board's ticks do
_HALF = 1 << 29
_LONGEST_LINE = 200
FROM_CONTROLLER = ("BEAT", "TRIG", "DONE", "PINS", "FIRED")

# The fields after the clock: n is a whole number, and w a word.
_SHAPES = {
    "BEAT": "nnwnn",
    "TRIG": "nn",
    "DONE": "nnnnw",
    "PINS": "nnnn",
    "FIRED": "nw",
    "GATE": "nnnnnnnn",
    "SETUP": "nnnnnnn",
    "PING": "n",
    "SORT": "nnn",
    "ACK": "n",
    "LOOK": "",
    "FIRE": "n",
}


def diff(later: int, earlier: int) -> int:
    """Of two clocks or positions, across the wrap."""
    forward = (later - earlier) & MASK
    return forward if forward < _HALF else forward - MASK - 1


def encode(*fields: "int | str") -> bytes:
    body = " ".join([str(field) for field in fields]).encode()
    return body + _ending(body) + b"\n"


def _ending(body: bytes) -> bytes:
    return f" *{crc32(body):08x}".encode()


class Reader:
    def __init__(self) -> None:
        self.damaged = 0
        self._rest = b""

    def feed(self, data: bytes) -> "list[list[Any]]":
        """The fields of each whole and sound line."""
        lines = (self._rest + data).split(b"\n")
        self._rest = lines.pop()[-_LONGEST_LINE:]
        messages = []
        for line in lines:
            line = line[-_LONGEST_LINE:].strip()
            if fields := _parse(line):
                messages.append(fields)
            elif line:
                self.damaged += 1
        return messages


def _parse(line: bytes) -> "list[Any] | None":
    body = line[:-10]
    if not body or line[-10:] != _ending(body) or max(body) > 126:
        return None
    words = body.decode().split(" ")
    shape = "".join(["n" if word.isdigit() else "w" for word in words])
    usual = "wnnn" + _SHAPES.get(words[0], "?")
    if shape != usual and (words[0], shape) != ("TRIG", usual + "n"):  # an encoder adds its count
        return None
    return [int(word) if word.isdigit() else word for word in words]
