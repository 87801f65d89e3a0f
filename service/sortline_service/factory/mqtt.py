"""Publishes parts, states and alarms from the database, so that an outage of the broker loses none."""

import json
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime

from paho.mqtt.client import Client, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from sortline_hardware.errors import DeviceError
from sortline_service.alarms import Alarm
from sortline_service.downtime import Spell
from sortline_service.factory.link import Link
from sortline_service.link_settings import MqttSettings
from sortline_service.store.backlog import Entry
from sortline_service.web import status
from sortline_service.web.plant import Plant
from sortline_service.web.schemas import Part
from sortline_service.words import RefusedError

_AT_ONCE = 200  # the next ones are read when the broker has confirmed these
_KEEP_ALIVE_S, _GREETING_S, _LOOK_S, _STATUS_EVERY_S, _SAVE_EVERY_S = 5, 5, 0.1, 5, 1
_OFFLINE = json.dumps({"online": False})
_IN_STATUS = {"state", "simulated", "counts", "lot", "recipe", "recipe_name", "belt", "devices", "alarms"}


def connect(settings: MqttSettings, *, as_line: bool = True) -> Client:
    """A client that is not the line leaves no will, and does not take the line's place."""
    name = f"mqtt {settings.host}"
    client = Client(CallbackAPIVersion.VERSION2, settings.topic if as_line else "", protocol=MQTTProtocolVersion.MQTTv5)
    answers: list[object] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    client.max_inflight_messages_set(2 * _AT_ONCE)
    if as_line:
        client.will_set(f"{settings.topic}/status", _OFFLINE, qos=1, retain=True)
    try:
        if settings.username:
            password = settings.password_file.read_text("utf-8-sig").strip("\r\n") if settings.password_file else None
            client.username_pw_set(settings.username, password)
        if settings.uses_tls:
            context = ssl.create_default_context(cafile=settings.authority)
            if settings.certificate:
                context.load_cert_chain(settings.certificate, settings.key, password="")
            client.tls_set_context(context)
        client.connect(settings.host, settings.port or (8883 if settings.uses_tls else 1883), _KEEP_ALIVE_S)
    except (OSError, ValueError) as error:
        raise DeviceError(f"{name}: {error}") from error
    give_up_s = time.monotonic() + _GREETING_S
    while not answers and not client.loop(_LOOK_S) and time.monotonic() < give_up_s:
        pass
    if not client.is_connected():
        client.disconnect()
        raise DeviceError(f"{name}: {answers[0] if answers else 'does not answer as a broker; does it expect TLS?'}")
    return client


class Mqtt(Link):
    def __init__(self, plant: Plant, settings: MqttSettings):
        super().__init__(f"mqtt {settings.host}")
        self._plant, self._settings = plant, settings
        self._client: Client | None = None
        self._confirmed = self._saved = plant.store.backlog().bookmark()
        self._saved_s = self._retry_s = 0.0
        with suppress(RefusedError):  # now, so that what is sorted before the broker's first answer counts too
            plant.store.save_bookmark(self._confirmed)

    def open(self) -> None:
        self._client = connect(self._settings)
        self._unconfirmed: set[int] = set()
        self._client.on_publish = lambda _client, _data, number, answer, _: self._on_answer(number, answer)
        self._sent, self._told, self._told_s = self._confirmed, object(), 0.0

    def close(self) -> None:
        client, self._client = self._client, None
        if client and client.is_connected():
            client.publish(f"{self._settings.topic}/status", _OFFLINE, qos=1, retain=True)
            client.loop(_LOOK_S)
            client.disconnect()
        with suppress(RefusedError):
            self._save()

    def work(self) -> None:
        assert self._client
        if not self._unconfirmed and time.monotonic() > self._retry_s:
            self.problem = self.problem if self._retry_s else None
            self._confirmed, self._retry_s = self._sent, 0
            with suppress(RefusedError):  # a stuck database has its alarm
                self._publish_news()
        if failure := self._client.loop(_LOOK_S):
            raise DeviceError(f"{self.name}: {error_string(failure)}")

    def _on_answer(self, number: int, answer: ReasonCode) -> None:
        self._unconfirmed.discard(number)
        if answer.is_failure:  # as when its rules deny the topic
            self.problem = f"{self.name}: refuses messages under {self._settings.topic}: {answer}"
            self._sent, self._retry_s = self._confirmed, time.monotonic() + _STATUS_EVERY_S

    def _publish_news(self) -> None:
        now_s, line = time.monotonic(), self._plant.line
        if now_s > self._saved_s + _SAVE_EVERY_S:
            self._save()
        entries, self._sent = self._plant.store.backlog().after(self._sent, _AT_ONCE)
        for entry in entries:
            self._publish(*_message(entry))
        gist = (line.state, [alarm.id for alarm in self._plant.steward.alarms()[0]])
        if gist != self._told or now_s > self._told_s + _STATUS_EVERY_S:
            facts = status.status_of(self._plant, None).model_dump(mode="json", include=_IN_STATUS)
            self._publish("status", json.dumps({"online": True, "at": _iso(time.time()), **facts}), retain=True)
            self._told, self._told_s = gist, now_s

    def _publish(self, subject: str, payload: str, *, retain: bool = False) -> None:
        assert self._client
        self._unconfirmed.add(self._client.publish(f"{self._settings.topic}/{subject}", payload, 1, retain).mid)

    def _save(self) -> None:
        if self._confirmed != self._saved:
            self._plant.store.save_bookmark(self._confirmed)
            self._saved, self._saved_s = self._confirmed, time.monotonic()


def _message(entry: Entry) -> tuple[str, str]:
    if isinstance(entry, Alarm):
        return "alarms", status.Alarm.model_validate(entry).model_dump_json()
    if isinstance(entry, Spell):
        return "state", json.dumps({"id": entry.id, "state": entry.condition, "at": _iso(entry.from_s)})
    return "parts", Part.of(*entry).model_dump_json()


def _iso(wall_s: float) -> str:
    return datetime.fromtimestamp(wall_s, UTC).isoformat().replace("+00:00", "Z")
