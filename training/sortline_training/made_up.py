"""Parts and belts that do not exist, from which the identity check learns what sets any two parts apart."""

from typing import NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.crop import crop

_SHEET_PX = 400
_SLENDER_SHARE = 0.6


class Design(NamedTuple):
    """A made-up type, lying along the x axis."""

    opacity: Picture
    marks: Picture  # grooves and ribs


def design(rng: np.random.Generator, margin: float) -> Design:
    """As `crop` would show it."""
    mask = _slender(rng) if rng.random() < _SLENDER_SHARE else _compact(rng)
    x, y, width, height = cv2.boundingRect(mask)
    marks = np.zeros_like(mask)
    for _ in range(rng.integers(3)):
        start, end = np.sort(rng.integers(x, x + width, 2)).tolist()
        if rng.random() < 0.5:
            marks[:, start : min(end, start + 90)][:, :: rng.integers(6, 12)] = 255
        else:
            cv2.line(marks, (start, y + height // 2), (end, y + height // 2 + int(rng.integers(-6, 7))), 255, 2)
    box = (x + 1, y + 1, x + 1 + width, y + 1 + height)
    return Design(*(crop(np.pad(layer, 1), box, 1, margin) for layer in (mask, marks)))


def face(side: int, rng: np.random.Generator) -> Floats:
    """Matt, or with a metal's streaks of light along the x axis. It says nothing of the type."""
    rows = rng.choice((4, side // 8, side // 3))
    shades = rng.normal(rng.uniform(20, 235), rng.uniform(0, 70), (rows, rng.integers(3, 9)))
    return np.asarray(cv2.resize(shades.clip(0, 255).astype(np.float32), (side, side)), np.float32)[..., None]


def clutter(side: int, rng: np.random.Generator) -> Picture:
    """A belt with slats, scratches and reflections."""
    belt = cv2.resize(rng.normal(rng.uniform(30, 220), rng.uniform(0, 40), (4, 4)), (side, side))
    for _ in range(rng.integers(10)):
        mark = np.zeros_like(belt)
        if rng.random() < 0.75:
            y, slant = int(rng.integers(side)), int(rng.choice((0, 0, int(rng.integers(-side, side)))))
            start = int(rng.integers(-2 * side, side // 2))
            cv2.line(mark, (start, y), (side, y + slant), 1, int(rng.choice((1, 2, 3, 5, 12))))
        else:
            blot = (rng.uniform(0, side, 2).tolist(), rng.uniform(8, side, 2).tolist(), rng.uniform(0, 180))
            cv2.ellipse(mark, blot, 1, int(rng.choice((2, cv2.FILLED))))
        belt = belt + cv2.GaussianBlur(mark, (0, 0), rng.uniform(0.6, 2)) * rng.normal(0, 70)
    return belt.clip(0, 255).astype(np.uint8)[..., None]


def _slender(rng: np.random.Generator) -> Picture:
    """A pin, a blade or a tool: a shank of changing width, perhaps bent, split, or with rings at one end."""
    mask, middle = np.zeros((_SHEET_PX, _SHEET_PX), np.uint8), _SHEET_PX // 2
    along = np.array([50, *np.sort(rng.uniform(60, 350, rng.integers(2, 6))), 360])
    above = np.exp(rng.uniform(np.log(3), np.log(rng.choice((14, 22, 40))), len(along)))
    below = above if rng.random() < 0.6 else rng.permutation(above)
    spine = middle + rng.choice((0, 0, 1)) * rng.normal(0, 20) * ((along - 50) / 310) ** rng.choice((2, 8))
    sides = np.column_stack([along, spine - above]), np.column_stack([along, spine + below])[::-1]
    cv2.fillPoly(mask, [np.concatenate(sides).round().astype(np.int32)], 255)
    if rng.random() < 0.2:
        cv2.line(mask, (int(rng.integers(100, 300)), middle), (360, round(spine[-1])), 0, int(rng.integers(2, 6)))
    if rng.random() < 0.3:
        half = rng.integers(14, 36, 2).tolist()
        for shift in (0,) if rng.random() < 0.4 else (-half[1], half[1]):
            for colour, thickness in ((0, cv2.FILLED), (255, int(rng.integers(4, 9)))):
                cv2.ellipse(mask, (50, middle + shift), half, 0, 0, 360, colour, thickness)
    return mask


def _compact(rng: np.random.Generator) -> Picture:
    """A few bars, discs, rings and plates, perhaps with holes."""
    mask = np.zeros((_SHEET_PX, _SHEET_PX), np.uint8)
    adding = int(rng.integers(1, 5))
    for index in range(adding + int(rng.integers(3))):
        colour, largest = (255, 200) if index < adding else (0, 45)
        centre = np.argwhere(mask)[rng.integers(np.count_nonzero(mask))][::-1] if index else np.array([200, 200])
        sides = np.exp(rng.uniform(np.log((largest / 3 if index else 150, 8)), np.log(largest)))
        plate = (tuple(centre.tolist()), tuple(sides.tolist()), float(rng.choice((0, 90, rng.uniform(0, 180)))))
        if rng.random() < 0.5:
            cv2.ellipse(mask, plate, colour, 5 if index and rng.random() < 0.4 else cv2.FILLED)
        else:
            cv2.fillPoly(mask, [cv2.boxPoints(plate).astype(np.int32)], colour)
    return mask
