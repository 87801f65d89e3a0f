"""Writes the configuration into a GenICam camera's nodes, under their standard (SFNC) names."""

from typing import Any

from genicam import genapi

from sortline_hardware.cameras.settings import GenicamSettings


def configure(nodes: Any, settings: GenicamSettings) -> None:
    """Raises ValueError, with the node's name and what it would take."""
    # A camera remembers its last user's settings, so what is relied on is always written.
    _offer(nodes, "AcquisitionMode", "Continuous")
    if settings.pixel_format:
        _write(nodes, "PixelFormat", settings.pixel_format)
    if settings.region:
        x, y, width, height = settings.region
        for name in ("OffsetX", "OffsetY"):  # they limit the size
            _offer(nodes, name, 0)
        _write(nodes, "Width", width)
        _write(nodes, "Height", height)
        for name, offset in (("OffsetX", x), ("OffsetY", y)):
            if offset:
                _write(nodes, name, offset)
    if settings.exposure_us is not None:
        _offer(nodes, "ExposureAuto", "Off")
        _write(nodes, "ExposureTime", settings.exposure_us)
    if settings.gain_db is not None:
        _offer(nodes, "GainAuto", "Off")
        _write(nodes, "Gain", settings.gain_db)
    _set_trigger(nodes, settings)
    for name, value in settings.nodes.items():
        _write(nodes, name, value)


def _set_trigger(nodes: Any, settings: GenicamSettings) -> None:
    _offer(nodes, "TriggerSelector", "FrameStart")
    if settings.trigger == "none":
        _offer(nodes, "TriggerMode", "Off")
    elif not hasattr(nodes, "TriggerMode"):
        raise ValueError('it has no trigger; set trigger = "none" to take frames as they come')
    else:
        _write(nodes, "TriggerMode", "On")
        _write(nodes, "TriggerSource", "Software" if settings.trigger == "software" else settings.trigger_source)


def _offer(nodes: Any, name: str, value: int | str) -> None:
    """Writes a node that not every camera has."""
    node = getattr(nodes, name, None)
    if node is not None and genapi.is_writable(node) and value in getattr(node, "symbolics", [value]):
        _write(nodes, name, value)


def _write(nodes: Any, name: str, value: bool | float | str) -> None:
    node = getattr(nodes, name, None)
    if node is None:
        raise ValueError(f"it has no node {name}")
    try:
        if isinstance(node, genapi.ICommand):
            if value:
                node.execute()
        elif isinstance(node, genapi.IFloat):
            node.value = float(value)
        elif node.value != value:  # a read-only node may already be right
            node.value = value
    except (genapi.GenericException, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} refuses {value!r}: {_range_of(node)}") from error


def _range_of(node: Any) -> str:
    if not genapi.is_writable(node):
        return "it cannot be written"
    if isinstance(node, genapi.IEnumeration):
        return f"it takes {', '.join(node.symbolics)}"
    if isinstance(node, genapi.IInteger):
        return f"it takes {node.min} to {node.max} in steps of {node.inc}"
    if isinstance(node, genapi.IFloat):
        return f"it takes {node.min:g} to {node.max:g}"
    return "it takes another kind of value"
