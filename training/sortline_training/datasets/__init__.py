"""Labelled pictures as people have them: YOLO, Darknet, Pascal VOC, COCO, CVAT and LabelMe."""

from sortline_training.datasets.dataset import Dataset, Example
from sortline_training.datasets.opening import open_dataset

__all__ = ["Dataset", "Example", "open_dataset"]
