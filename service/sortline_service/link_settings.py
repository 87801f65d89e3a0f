"""The [server], [plc], [robot] and [mqtt] tables."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, IPvAnyAddress, model_validator

from sortline_hardware.settings import Location, Table, lower


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Certified(Table):
    certificate: Location | None = None
    key: Location | None = None  # unless the certificate's file holds it

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate")
        return self


class ServerSettings(Certified):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)


class PlcSettings(Table):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(5020, ge=1, le=65535)
    writers: tuple[IPvAnyAddress, ...] = ()
    word_order: Annotated[Literal["big", "little"], BeforeValidator(lower)] = "big"
    recipes: tuple[str, ...] = ()  # names; the first is number 1
    watchdog_ms: float = Field(1500, ge=100, le=60_000)

    @model_validator(mode="after")
    def _writers_can_reach_it(self) -> Self:
        if is_loopback(self.host) and (far := [one for one in self.writers if not one.is_loopback]):
            raise ValueError(f"{far[0]} cannot reach {self.host}; set host to this PC's address")
        return self


class RobotSettings(Table):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(5021, ge=1, le=65535)
    direction: Annotated[Literal["right", "left", "down", "up"], BeforeValidator(lower)]  # of the belt, in the picture
    counts_per_mm: float | None = Field(None, gt=0, le=10_000)  # these two unless the controller has them
    speed_mm_s: float | None = Field(None, gt=0, le=20_000)


class MqttSettings(Certified):
    host: str = Field(min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    topic: str = Field(pattern=r"^[^#+$/\x00-\x1f][^#+\x00-\x1f]{0,200}$")  # the line's own
    tls: bool | None = None
    authority: Location | None = None  # in place of the system's
    username: str | None = None
    password_file: Location | None = None  # so that no backup holds the password

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.authority or self.certificate) or not is_loopback(self.host)
        return self.tls

    @model_validator(mode="after")
    def _belong_together(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("a password_file needs its username")
        if (self.authority or self.certificate) and not self.uses_tls:
            raise ValueError("certificates need tls")
        return self
