"""Turns parts by any angle, which a box alone does not allow.

On a plain belt a part is lifted along its outline, which gives the new box exactly, and can be
laid across another part. On any belt, a slender box says which way its part points.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.preparation import PADDING_GREY

_RIM_PX = 5  # of belt around the box
_ROUGHEST_BELT, _FAINTEST_EDGE = 12, 5  # grey levels
_MOST_SLACK_PX = 3.5  # between the outline and the label; more means that the outline is wrong
_SMALLEST_PX = 16
_SLENDER = 2.8  # times as long as wide


class Silhouette(NamedTuple):
    layers: Floats  # height x width x (channels, then opacity)
    box: Floats  # x0, y0, x1, y1 in its own pixels


def lift(picture: Picture, box: Floats) -> Silhouette | None:
    """None unless the belt around the box is plain, and what differs from it fills the box."""
    (x0, y0), (x1, y1) = box[:2].astype(int) - _RIM_PX, box[2:].astype(int) + _RIM_PX + 1
    if min(x0, y0) < 0 or x1 > picture.shape[1] or y1 > picture.shape[0] or max(box[2:] - box[:2]) < _SMALLEST_PX:
        return None
    patch, box = picture[y0:y1, x0:x1].astype(np.float32), box - np.array([x0, y0, x0, y0], np.float32)
    is_rim = np.ones(patch.shape[:2], bool)
    is_rim[2:-2, 2:-2] = False
    contrast = np.abs(patch - np.median(patch[is_rim], 0)).max(2)
    roughness = float(np.sort(contrast[is_rim])[int(0.97 * is_rim.sum())])
    if roughness > _ROUGHEST_BELT:
        return None
    differs = (contrast > roughness + _FAINTEST_EDGE).astype(np.uint8)
    count, regions, facts, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(differs, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    )
    if count < 2:
        return None
    largest = 1 + facts[1:, cv2.CC_STAT_AREA].argmax()
    x, y, width, height = facts[largest, :4]
    if np.abs(box - (x, y, x + width, y + height)).max() > _MOST_SLACK_PX:
        return None
    # The outermost pixels are half belt.
    opacity = (cv2.blur((regions == largest).astype(np.float32), (3, 3)) * 1.5 - 0.5).clip(0, 1)
    return Silhouette(np.dstack([patch, opacity]), box)


def turn(silhouette: Silhouette, matrix: Floats) -> Silhouette:
    """Applies a 2 x 2 matrix. The new box is as loose around the outline as the label was."""
    hull = cv2.convexHull(cv2.findNonZero((silhouette.layers[..., -1] > 0.1).astype(np.uint8))).reshape(-1, 2)
    slack = (silhouette.box[2:] - silhouette.box[:2] - np.ptp(hull, axis=0)).mean() / 2
    points = hull @ matrix.T
    shift = _RIM_PX - points.min(0)
    width, height = (np.ptp(points, axis=0) + 2 * _RIM_PX + 1).astype(int).tolist()
    layers = cv2.warpAffine(silhouette.layers, np.column_stack([matrix, shift]), (width, height), flags=cv2.INTER_CUBIC)
    box = np.concatenate([points.min(0) - slack, points.max(0) + slack]) + np.tile(shift + 0.5, 2)
    return Silhouette(np.asarray(layers, np.float32), box.astype(np.float32))


def is_slender(box: Floats) -> bool:
    width, length = sorted((box[2:] - box[:2]).tolist())
    return bool(length > max(_SLENDER * width, 2 * _SMALLEST_PX))


def swing(picture: Picture, box: Floats, angle_deg: float) -> tuple[Picture, Floats]:
    """Turns a whole picture about its slender part, and keeps that part inside it."""
    centre, half, size = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2, np.array(picture.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((centre - 0.5).tolist(), angle_deg, 1)
    reach = np.abs(matrix[:, :2]) * half
    half = 0.3 * reach.sum(1) + 0.7 * np.hypot(*reach.T)  # a part is rounder than its box, and fuller than an ellipse
    moved = centre.clip(np.minimum(half + _RIM_PX, size / 2), np.maximum(size - half - _RIM_PX, size / 2))
    matrix[:, 2] += moved - centre
    turned = cv2.warpAffine(picture, matrix, size.tolist(), borderValue=(PADDING_GREY,) * 3)
    box = np.concatenate([moved - half, moved + half]).clip(0, np.tile(size, 2))
    return np.asarray(turned, np.uint8).reshape(picture.shape), box.astype(np.float32)
