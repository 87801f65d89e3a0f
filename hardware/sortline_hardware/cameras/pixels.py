"""GenICam pixel formats to grey counts or 8-bit BGR.

harvesters leaves row padding in and unpacks Mono10Packed to the wrong size, so the buffer is read here.
"""

import math
import re
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sortline_hardware.levels import Frame, as_frame
from sortline_hardware.pictures import Picture

# Layout: values per pixel, and OpenCV's way to BGR. Its two-letter Bayer names mean other patterns.
_LAYOUTS = {
    "Mono": (1, None),
    "BayerRG": (1, cv2.COLOR_BayerRGGB2BGR),
    "BayerGR": (1, cv2.COLOR_BayerGRBG2BGR),
    "BayerGB": (1, cv2.COLOR_BayerGBRG2BGR),
    "BayerBG": (1, cv2.COLOR_BayerBGGR2BGR),
    "RGB": (3, cv2.COLOR_RGB2BGR),
    "BGR": (3, None),
    "RGBa": (4, cv2.COLOR_RGBA2BGR),
    "BGRa": (4, cv2.COLOR_BGRA2BGR),
}


@dataclass(frozen=True)
class PixelFormat:
    layout: str
    bits: int
    packing: str  # "" in whole bytes, "p" as a stream of bits, "Packed" as two values in three bytes

    @classmethod
    def named(cls, name: str) -> "PixelFormat":
        match = re.fullmatch(f"({'|'.join(_LAYOUTS)})(8|10|12|14|16)(p|Packed)?", name)
        if not match:
            raise ValueError(f"the pixel format {name} is not Mono, Bayer, RGB or BGR of 8 to 16 bits")
        layout, bits, packing = match.groups("")
        # In the older colour names, such as RGB8Packed, the word only means "not planar".
        return cls(layout, int(bits), "" if packing == "Packed" and _LAYOUTS[layout][0] > 1 else packing)

    def decode(self, raw: bytes, width: int, height: int, padding: int = 0) -> Frame:
        """A frame that shares no memory with `raw`. `padding` is in bytes a row."""
        per_pixel, conversion = _LAYOUTS[self.layout]
        # Without padding, packed rows need not end on a byte, so the picture is read as one row.
        rows, values = (height, width * per_pixel) if padding else (1, height * width * per_pixel)
        stored_bits = {"": 8 if self.bits == 8 else 16, "p": self.bits, "Packed": 12}[self.packing]
        row_bytes = -(-values * stored_bits // 8)
        data = np.frombuffer(raw, np.uint8, rows * (row_bytes + padding)).reshape(rows, -1)[:, :row_bytes]
        pixels = (data.copy() if stored_bits == 8 else self._unpack(data, values)).reshape(height, width, per_pixel)
        if self.layout == "Mono":
            return as_frame(pixels[..., 0], self.bits)
        picture = np.asarray(as_frame(pixels, self.bits))
        return picture if conversion is None else np.asarray(cv2.cvtColor(picture, conversion), np.uint8)

    def _unpack(self, data: Picture, values: int) -> NDArray[np.uint16]:
        if not self.packing:
            return data.copy().view("<u2")
        counts = np.zeros((len(data), values), np.uint16)
        if self.packing == "Packed":  # two values' top bytes, around a byte with the rest of each
            for index in range(2):
                target, rest = counts[:, index::2], self.bits - 8
                top, middle = (data[:, byte::3][:, : target.shape[1]] for byte in (2 * index, 1))
                target[:] = top.astype(np.uint16) << rest | middle >> 4 * index & (1 << rest) - 1
            return counts
        group = 8 // math.gcd(self.bits, 8)  # values after which the bit positions repeat
        for index in range(group):
            (first, shift), target = divmod(index * self.bits, 8), counts[:, index::group]
            for byte in range(math.ceil((shift + self.bits) / 8)):
                some = data[:, first + byte :: group * self.bits // 8][:, : target.shape[1]].astype(np.uint16)
                target |= some << 8 * byte - shift if byte else some >> shift
        return counts & np.uint16((1 << self.bits) - 1)
