"""The errors that users see."""


class InputError(Exception):
    """A mistake that the user can mend. The message names the file or device, and the cause."""


class DeviceError(InputError):
    """A device is missing, gone, or refuses its settings."""
