"""From the picture's pixels to millimetres on the belt, by a printed chessboard."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field

from sortline_hardware.pictures import Picture
from sortline_hardware.settings import Table
from sortline_service.vision.decoding import Detection, Extent

CORNERS = (9, 6)  # where four squares meet


class Calibration(Table):
    picture_size: tuple[int, int]
    to_mm: Annotated[list[float], Field(min_length=9, max_length=9)]  # a homography, row by row
    residual_mm: float = Field(ge=0)  # the root mean square by which the board's corners miss it

    @classmethod
    def of(cls, picture: Picture, size: tuple[int, int], square_mm: float) -> Self | None:
        """None without a whole board in the picture. That may be smaller than the camera's, whose `size` it is."""
        found, corners = cv2.findChessboardCornersSB(picture, CORNERS, flags=cv2.CALIB_CB_ACCURACY)
        if not found:
            return None
        pixels = (corners.reshape(*CORNERS[::-1], 2) + 0.5) * size[0] / picture.shape[1]
        # The board's axes are taken to run as nearly as possible like the picture's.
        if abs((along := pixels[0, -1] - pixels[0, 0])[0]) < abs(along[1]):
            pixels = pixels.transpose(1, 0, 2)
        across, down = (1 if pixels[0, 0, n] < end[n] else -1 for n, end in enumerate((pixels[0, -1], pixels[-1, 0])))
        pixels = pixels[::down, ::across]
        board = np.indices(pixels.shape[:2])[::-1].reshape(2, -1).T * float(square_mm)
        matrix = cv2.findHomography(pixels.reshape(-1, 2), board)[0]
        misses = cv2.perspectiveTransform(pixels.reshape(1, -1, 2).astype(float), matrix)[0] - board
        residual_mm = round(math.sqrt(np.mean(np.sum(misses**2, 1))), 3)
        return cls(picture_size=size, to_mm=[float(f"{n:.7g}") for n in matrix.flat], residual_mm=residual_mm)

    @property
    def mm_per_px(self) -> float:
        """In the middle of the picture."""
        return self.on_belt(Extent(self.picture_size[0] / 2, self.picture_size[1] / 2, 100, 100, 0)).length / 100

    def applied(self, found: Sequence[Detection], size: tuple[int, int]) -> list[Detection]:
        """A picture of another size gets no millimetres, since its view is unknown."""
        suits = size == self.picture_size
        return [one._replace(extent_mm=self.on_belt(one.extent)) if one.extent and suits else one for one in found]

    def on_belt(self, extent: Extent) -> Extent:
        centre, along = (
            complex(extent.x, extent.y),
            complex(math.cos(turn := math.radians(extent.angle_deg)), math.sin(turn)),
        )
        length, width = (
            self.to_belt(centre + half) - self.to_belt(centre - half)
            for half in (along * extent.length / 2, 1j * along * extent.width / 2)
        )
        middle, angle_deg = self.to_belt(centre), math.degrees(math.atan2(length.imag, length.real)) % 180
        return Extent(*(round(n, 2) for n in (middle.real, middle.imag, abs(length), abs(width), angle_deg)))

    def to_belt(self, pixel: complex) -> complex:
        x, y, depth = (a * pixel.real + b * pixel.imag + c for a, b, c in (self.to_mm[n : n + 3] for n in (0, 3, 6)))
        return complex(x, y) / (depth or math.inf)


def board_svg(square_mm: float) -> str:
    """It prints at its true size, with a white rim one square wide."""
    columns, rows = (count + 1 for count in CORNERS)
    squares = "".join(f"M{x + 1} {y + 1}h1v1h-1z" for y in range(rows) for x in range(columns) if (x + y) % 2 == 0)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{(columns + 2) * square_mm:g}mm" '
        f'height="{(rows + 2) * square_mm:g}mm" viewBox="0 0 {columns + 2} {rows + 2}">'
        f'<rect width="100%" height="100%" fill="#fff"/><path d="{squares}"/></svg>'
    )
