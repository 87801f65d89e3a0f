"""OpenVINO without its telemetry. Import it from here, and before NNCF.

Both libraries report usage from their first import on, and both fall back to a silent stand-in
when their telemetry package cannot be imported. That needs no change to the user's own files.
"""

import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

__all__ = ["openvino"]
