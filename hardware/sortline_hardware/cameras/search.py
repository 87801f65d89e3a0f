"""Lists the cameras that this PC can see, without opening one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from genicam import gentl
from harvesters.core import Harvester


def find_cameras(producers: Iterable[Path] = ()) -> list[str]:
    """Through these GenTL producers and those that makers' installers have announced, then Linux's video devices."""
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    installed = (path for folder in folders for path in Path(folder).glob("*.cti"))
    found = []
    for producer in sorted({path.resolve() for path in (*producers, *installed)}):
        with suppress(OSError, gentl.GenericException), Harvester() as harvester:
            harvester.add_file(str(producer), check_existence=True, check_validity=True)
            harvester.update()
            for camera in harvester.device_info_list:
                found.append(f"{camera.vendor} {camera.model} (serial {camera.serial_number}, producer {producer})")
    for name in sorted(Path("/sys/class/video4linux").glob("*/name")):
        found.append(f"{name.read_text().strip()} (source /dev/{name.parent.name})")
    return found
