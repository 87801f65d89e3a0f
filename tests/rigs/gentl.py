"""Builds gentl_producer.c, and steers its cameras."""

import os
import struct
import subprocess
import time
from pathlib import Path

from harvesters.util.pfnc import dict_by_names

FORMATS = ["Mono8", "Mono10", "Mono10p", "Mono10Packed", "Mono12", "Mono12p", "Mono12Packed", "Mono14", "Mono16"]
FORMATS += ["BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "BayerRG12p", "BayerGB16", "RGB8", "BGR8", "RGB12", "BGRa8"]
FORMATS += ["YUV422_8"]
# Name: kind, first value, and the range or the choices. The first eight are known to the C code.
NODES = {
    "Width": ("Integer", 640, (8, 1280, 4)),
    "Height": ("Integer", 480, (2, 1024, 2)),
    "RowPadding": ("Integer", 0, (0, 64, 1)),
    "NextFrameId": ("Integer", 1, (0, 65535, 1)),
    "TriggerMode": ("Enumeration", 0, {"Off": 0, "On": 1}),
    "TriggerSource": ("Enumeration", 1, {"Software": 0, "Line0": 1}),
    "TriggerSoftware": ("Command", 0, None),
    "OpenedSerial": ("Integer", 0, (0, 9999, 1)),
    "PixelFormat": ("Enumeration", dict_by_names["Mono8"], {name: dict_by_names[name] for name in FORMATS}),
    "OffsetX": ("Integer", 0, (0, 1280, 1)),
    "OffsetY": ("Integer", 0, (0, 1024, 1)),
    "ExposureAuto": ("Enumeration", 1, {"Off": 0, "Continuous": 1}),
    "ExposureTime": ("Float", 1000, (10, 100000)),
    "Gain": ("Float", 0, (0, 24)),
    "ReverseX": ("Boolean", 0, None),
    "AcquisitionMode": ("Enumeration", 1, {"Continuous": 0, "SingleFrame": 1}),
    "AcquisitionStart": ("Command", 0, None),
    "AcquisitionStop": ("Command", 0, None),
}
_LAYOUT = struct.Struct("<" + "".join("d" if kind == "Float" else "q" for kind, *_ in NODES.values()))
_XML = """<?xml version="1.0" encoding="utf-8"?>
<RegisterDescription ModelName="Rig" VendorName="sortline" StandardNameSpace="None" SchemaMajorVersion="1"
 SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
 ProductGuid="5d1a0001-0000-4000-8000-000000000001" VersionGuid="5d1a0001-0000-4000-8000-000000000002"
 xmlns="http://www.genicam.org/GenApi/Version_1_1"><Category Name="Root"/>{}<Port Name="Device"/></RegisterDescription>
"""


def build(folder):
    producer = folder / "rig.cti"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", producer, Path(__file__).with_name("gentl_producer.c")], check=True)
    return producer


def _node(index, name, kind, limits):
    value = f"<pValue>{name}Register</pValue>"
    if kind == "Enumeration":
        value = "".join(f'<EnumEntry Name="{k}"><Value>{v}</Value></EnumEntry>' for k, v in limits.items()) + value
    elif kind == "Command":
        value += "<CommandValue>1</CommandValue>"
    elif limits:
        value += "".join(f"<{tag}>{limit}</{tag}>" for tag, limit in zip(("Min", "Max", "Inc"), limits, strict=False))
    register = "FloatReg" if kind == "Float" else "IntReg"
    return (
        f'<{kind} Name="{name}">{value}</{kind}><{register} Name="{name}Register"><Address>{8 * index}</Address>'
        "<Length>8</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>"
        f"<Endianess>LittleEndian</Endianess></{register}>"
    )


class CameraRig:
    """Set SORTLINE_RIG to its folder before the producer is loaded."""

    def __init__(self, producer, folder):
        self.producer, self.folder = producer, folder
        folder.mkdir()
        nodes = (_node(index, name, kind, limits) for index, (name, (kind, _, limits)) in enumerate(NODES.items()))
        (folder / "camera.xml").write_text(_XML.format("".join(nodes)))
        (folder / "module.xml").write_text(_XML.format(""))
        (folder / "registers").write_bytes(_LAYOUT.pack(*(first for _, first, _ in NODES.values())))
        os.mkfifo(folder / "wire")
        self._wire = os.open(folder / "wire", os.O_RDWR)

    def close(self):
        os.close(self._wire)

    def show(self, raw):
        (self.folder / "frame").write_bytes(bytes(raw))

    def pulse(self, fate="o", at_s=None):
        os.write(self._wire, struct.pack("dd", 1000 * (at_s or time.monotonic()), ord(fate)))

    def next_fate(self, fate):
        (self.folder / "fate").write_text(fate)

    def unplug(self):
        (self.folder / "unplugged").touch()

    def plug(self):
        (self.folder / "unplugged").unlink()

    def nodes(self):
        return dict(zip(NODES, _LAYOUT.unpack_from((self.folder / "registers").read_bytes()), strict=True))
