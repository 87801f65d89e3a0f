"""GenICam pixel formats to 8-bit grey or BGR.

harvesters leaves row padding in and unpacks Mono10Packed to the wrong size. Only each value's top
eight bits are needed, so they are picked straight from the buffer.
"""

import math
import re
from dataclasses import dataclass

import cv2
import numpy as np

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

    def decode(self, raw: bytes, width: int, height: int, padding: int = 0) -> Picture:
        """A picture that shares no memory with `raw`. `padding` is in bytes a row."""
        per_pixel, conversion = _LAYOUTS[self.layout]
        # Without padding, packed rows need not end on a byte, so the picture is read as one row.
        rows, values = (height, width * per_pixel) if padding else (1, height * width * per_pixel)
        stored_bits = {"": 8 if self.bits == 8 else 16, "p": self.bits, "Packed": 12}[self.packing]
        row_bytes = -(-values * stored_bits // 8)
        data = np.frombuffer(raw, np.uint8, rows * (row_bytes + padding)).reshape(rows, -1)[:, :row_bytes]
        picture = self._top_bits(data, values, stored_bits).reshape(height, width, per_pixel)
        if conversion is not None:
            return np.asarray(cv2.cvtColor(picture, conversion), np.uint8)
        return picture[..., 0] if per_pixel == 1 else picture

    def _top_bits(self, data: Picture, values: int, stored_bits: int) -> Picture:
        if stored_bits == 8:
            return data.copy()
        top = np.empty((len(data), values), np.uint8)
        if self.packing == "Packed":
            top[:, 0::2], top[:, 1::2] = data[:, 0::3], data[:, 2::3]
            return top
        group = 8 // math.gcd(stored_bits, 8)  # values after which the bit positions repeat
        for index in range(group):
            byte, shift = divmod(index * stored_bits + self.bits - 8, 8)
            step, target = group * stored_bits // 8, top[:, index::group]
            target[:] = data[:, byte::step][:, : target.shape[1]] >> shift
            if shift:
                target |= data[:, byte + 1 :: step][:, : target.shape[1]] << (8 - shift)
        return top
