"""What the simulated camera sees: ground ferrite on a worn belt, under a ring light."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_hardware.simulator.tiles import Field, Tile

WIDTH_PX, HEIGHT_PX = 640, 480
MM_PER_PX = 0.25
WIDTH_MM, HEIGHT_MM = WIDTH_PX * MM_PER_PX, HEIGHT_PX * MM_PER_PX
_BELT_PX = 6000
_FACE_PX = 256  # the side of a face's texture, longer than the longest tile
_SHADOW_PX = 14


def render(tiles: Sequence[Tile], rng: np.random.Generator) -> Picture:
    """One exposure. Later tiles lie on top of earlier ones."""
    start = rng.integers(_BELT_PX - WIDTH_PX)
    scene = _belt()[:, start : start + WIDTH_PX].copy()
    for tile in tiles:
        _lay(scene, tile)
    scene *= _ring_light() * rng.uniform(0.85, 1.15)
    focus_px = rng.uniform(0.5, 1.0)
    with_motion_px = math.hypot(focus_px, rng.uniform(0.2, 1.0))
    blurred = cv2.GaussianBlur(scene, (7, 7), sigmaX=with_motion_px, sigmaY=focus_px)
    noise = rng.standard_normal(scene.shape, dtype=np.float32) * np.sqrt(2 + 0.06 * np.abs(blurred))
    return np.asarray(np.clip(blurred + noise, 0, 255), np.uint8)


def _mottle(rng: np.random.Generator, size: tuple[int, int], grain_px: tuple[float, float]) -> Field:
    """Smooth noise of about unit spread. Sizes are (width, height)."""
    cells = (int(size[1] / grain_px[1]) + 2, int(size[0] / grain_px[0]) + 2)
    noise = rng.standard_normal(cells, dtype=np.float32)
    return np.asarray(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), np.float32)


@cache
def _belt() -> Field:
    rng = np.random.default_rng(0)
    size = (_BELT_PX, HEIGHT_PX)
    worn_middle = np.exp(-(np.linspace(-2, 2, HEIGHT_PX, dtype=np.float32) ** 2))[:, None]
    belt = 36 + 2.5 * _mottle(rng, size, (2, 2)) + 3 * _mottle(rng, size, (90, 70))
    belt += worn_middle * (9 + 4 * _mottle(rng, size, (700, 5)))
    for _ in range(260):  # scratches along the travel, and specks of ferrite dust
        x, y = int(rng.integers(_BELT_PX)), int(rng.integers(HEIGHT_PX))
        end = (x + int(rng.integers(20, 300)), y + int(rng.integers(-6, 7)))
        cv2.line(belt, (x, y), end, rng.uniform(25, 75))
        speck = (int(rng.integers(_BELT_PX)), int(rng.integers(HEIGHT_PX)))
        cv2.circle(belt, speck, int(rng.integers(1, 4)), rng.uniform(55, 120), cv2.FILLED)
    return np.asarray(belt, np.float32)


@cache
def _ring_light() -> Field:
    x = np.linspace(-1, 1, WIDTH_PX)[None, :]
    y = np.linspace(-0.75, 0.75, HEIGHT_PX)[:, None]
    return np.asarray(1.08 - 0.2 * (x**2 + y**2), np.float32)


def _lay(scene: Field, tile: Tile) -> None:
    x0, y0, x1, y1 = (round(mm / MM_PER_PX) for mm in tile.box_mm())
    x0, y0 = max(x0 - _SHADOW_PX, 0), max(y0 - _SHADOW_PX, 0)
    x1, y1 = min(x1 + _SHADOW_PX, WIDTH_PX), min(y1 + _SHADOW_PX, HEIGHT_PX)
    if x0 >= x1 or y0 >= y1:
        return
    along, across = tile.own_axes(
        (np.arange(x0, x1, dtype=np.float32)[None, :] + 0.5) * MM_PER_PX,
        (np.arange(y0, y1, dtype=np.float32)[:, None] + 0.5) * MM_PER_PX,
    )
    depth = tile.depth_mm(along, across)
    face = cv2.remap(
        _face(tile),
        along / MM_PER_PX + _FACE_PX / 2,
        across / MM_PER_PX + _FACE_PX / 2,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    face = face * np.clip(0.7 + 0.5 * depth, 0.7, 1)  # the deburred edge turns away from the light
    cover = np.clip(depth / MM_PER_PX + 0.5, 0, 1)
    patch = scene[y0:y1, x0:x1]
    patch *= 1 - 0.45 * np.exp(np.minimum(depth, 0))
    patch += cover * (face - patch)


def _face(tile: Tile) -> Field:
    """The lit face, with the tile's length along x."""
    rng = np.random.default_rng(tile.face_seed)
    size = (_FACE_PX, _FACE_PX)
    across_mm = (np.arange(_FACE_PX, dtype=np.float32)[:, None] - _FACE_PX / 2) * MM_PER_PX
    wall_mm = tile.shape.radius_mm / 5
    radius_mm = -(tile.shape.radius_mm - wall_mm) if tile.hollow_up else tile.shape.radius_mm
    slope = np.arcsin(np.clip(across_mm / radius_mm, -0.9, 0.9))
    if tile.hollow_up:  # the two ground lands beside the hollow
        slope = np.where(np.abs(across_mm) > tile.shape.chord_mm / 2 - wall_mm * 0.6, 0.3, slope)
    # The ring mirrors in two bands, which wander as the tile rocks or lies off centre.
    glint = np.exp(-(((np.abs(slope + rng.normal(0, 0.08)) - 0.2) / 0.2) ** 2))
    shine = rng.uniform(0.1, 0.6) * glint * (1 + 0.35 * _mottle(rng, size, (150, 120)))
    grinding = 0.05 * _mottle(rng, size, (120, 1.3)) + 0.03 * _mottle(rng, size, (250, 7))
    stains = 0.05 * _mottle(rng, size, (45, 35)) + 0.03 * _mottle(rng, size, (1.5, 1.5))
    lit = (0.3 + 0.7 * np.cos(slope) + shine) * (1 + grinding * (1 + 2 * shine) + stains)
    face = np.asarray(lit * rng.uniform(75, 145), np.float32)
    for _ in range(rng.poisson(0.8)):  # blowholes
        x, y = rng.integers(40, _FACE_PX - 40, 2).tolist()
        cv2.circle(face, (x, y), int(rng.integers(1, 4)), float(face[y, x]) * 0.55, cv2.FILLED)
    return face
