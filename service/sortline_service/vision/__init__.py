"""From a frame to named parts."""

from sortline_service.vision.decoding import Detection
from sortline_service.vision.detector import Detector

__all__ = ["Detection", "Detector"]
