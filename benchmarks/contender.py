"""One contender in a process of its own. It times the frames that each line of its input names.

The peer's contenders run under the peer's own Python, so this file imports sortline only on demand.
"""

import json
import os
import sys
import time
from pathlib import Path

import cv2

WARM_UP_FRAMES = 5


def ours(model, device):
    from sortline_service.vision import Detector

    return Detector.load(model, device, identify=False).detect, cv2.IMREAD_GRAYSCALE


def teacher(model):
    """The model's YOLOv5s before pruning, with random weights, in plain torch."""
    from sortline_service.vision import Detector
    from sortline_service.vision.model_file import Model
    from sortline_service.vision.networks import build
    from sortline_service.vision.torch_runtime import TorchRuntime
    from sortline_training.export import weights_only
    from sortline_training.methods import DEFAULT

    student = Model.read(Path(model)).alone().manifest
    plan = DEFAULT.schooling.architecture(len(student.types), student.architecture.channels)
    whole = weights_only(build(plan), student.model_copy(update={"architecture": plan}))
    return Detector(whole.manifest, TorchRuntime(whole, "cpu")).detect, cv2.IMREAD_GRAYSCALE


def peer_environment(cache):
    return {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(cache), "YOLO_VERBOSE": "false"}


def peer(network, precision, cache, type_count, width, height):
    """Weights are random: the time of a network does not depend on them, and with no detections
    the peer is spared the work of merging boxes."""
    os.environ.update(peer_environment(cache))
    sys.modules["openvino_telemetry"] = None
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    if "ONEDNN_MAX_CPU_ISA" in os.environ:  # OpenVINO would still choose bfloat16 by the CPU's flags, and fail
        from openvino import Core

        plain, exact = Core.compile_model, {"INFERENCE_PRECISION_HINT": "f32"}
        Core.compile_model = lambda *given, config=None, **more: plain(*given, config=(config or {}) | exact, **more)
    names, size = {index: str(index) for index in range(int(type_count))}, (int(height), int(width))
    weights = Path(cache, f"{network}.pt")
    if not weights.exists():
        model = YOLO(f"{network}.yaml")
        fresh = DetectionModel(f"{network}.yaml", nc=len(names), verbose=False)
        fresh.args, fresh.task, fresh.names = model.model.args, "detect", names
        model.model, model.ckpt = fresh, {}
        model.save(weights)
    if precision == "cuda":
        model, options = YOLO(weights), {"device": 0, "half": True}
    else:
        export = Path(cache, f"{network}{'_int8' if precision == 'int8' else ''}_openvino_model")
        if not export.exists():
            calibration = Path(cache, "calibration.yaml")
            calibration.write_text(
                json.dumps({"path": cache, "train": "images", "val": "images", "names": list(names.values())})
            )
            eight_bits = {"int8": True, "data": str(calibration)} if precision == "int8" else {}
            YOLO(weights).export(format="openvino", imgsz=size, **eight_bits)
        model, options = YOLO(export, task="detect"), {"device": "cpu"}
    return lambda frame: model.predict(frame, imgsz=size, verbose=False, **options)[0].boxes, cv2.IMREAD_COLOR


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints stays out of the answers
    detect, colours = {"ours": ours, "teacher": teacher, "peer": peer}[sys.argv[1]](*sys.argv[2:])
    for line in sys.stdin:
        paths, size, pause_ms, bayer = json.loads(line)
        # A grey picture is its own mosaic.
        frames = [cv2.resize(cv2.imread(path, cv2.IMREAD_GRAYSCALE if bayer else colours), size) for path in paths]
        for _ in range(WARM_UP_FRAMES):
            detect(cv2.cvtColor(frames[0], cv2.COLOR_BayerRGGB2BGR) if bayer else frames[0])
        times_ms = []
        for frame in frames:
            time.sleep(pause_ms / 1000)
            started = time.perf_counter()
            detect(cv2.cvtColor(frame, cv2.COLOR_BayerRGGB2BGR) if bayer else frame)
            times_ms.append((time.perf_counter() - started) * 1000)
        print(json.dumps(times_ms), file=answers)


if __name__ == "__main__":
    main()
