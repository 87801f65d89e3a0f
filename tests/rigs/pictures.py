"""Pictures of parts that no model has seen, and of the calibration board."""

import re

import cv2
import numpy as np

from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import Shape, Tile
from sortline_service.vision.calibration import board_svg

ELEVENTH = Shape(44, 33, 26)


def tile(shape, angle_rad):
    return Tile("new", shape, angle_rad, False, 1, 80, 60)


def fed(shape, count, seed=0):
    rng = np.random.default_rng(seed)
    return [render([Tile.of("new", shape, rng).at(*rng.uniform((60, 45), (100, 75)))], rng) for _ in range(count)]


def hardware(kind, count, seed=0):
    """A washer, a nut or a bracket, dark on a bright belt."""
    rng, pictures = np.random.default_rng(seed), []
    for _ in range(count):
        mask = np.zeros((480, 640), np.uint8)
        if kind == "bracket":
            cv2.fillPoly(
                mask, [np.int32([(250, 190), (390, 190), (390, 220), (280, 220), (280, 290), (250, 290)])], 255
            )
        else:
            cv2.fillPoly(mask, [cv2.ellipse2Poly((320, 240), (60, 60), 0, 0, 360, 60 if kind == "nut" else 5)], 255)
            cv2.circle(mask, (320, 240), 26, 0, -1)
        turn = cv2.getRotationMatrix2D((320, 240), rng.uniform(0, 360), 1)
        turn[:, 2] += rng.uniform(-110, 110, 2)
        cover = cv2.GaussianBlur(cv2.warpAffine(mask, turn, (640, 480)), (3, 3), 0) / 255
        scene = (190 + cover * (rng.uniform(50, 90) - 190)) * rng.uniform(0.9, 1.1) + rng.normal(0, 3, mask.shape)
        pictures.append(scene.clip(0, 255).astype(np.uint8))
    return pictures


def board_picture(turn_deg):
    """The printable board with squares of 8 mm, at 0.25 mm a pixel."""
    paper = np.full((9, 12), 220, np.uint8)
    for x, y in re.findall(r"M(\d+) (\d+)", board_svg(8)):
        paper[int(y), int(x)] = 30
    turn = cv2.getRotationMatrix2D((192, 144), -turn_deg, 1)
    turn[:, 2] += (128, 96)
    return cv2.GaussianBlur(
        cv2.warpAffine(paper.repeat(32, 0).repeat(32, 1), turn, (640, 480), borderValue=40), (3, 3), 0
    )
