"""The line's figures for Prometheus."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sortline_service.line.states import State
from sortline_service.records import Outcome, Reason, Record
from sortline_service.web.plant import Plant
from sortline_service.web.status import devices_of
from sortline_service.words import RefusedError, catalogue

_BOUNDS_S = (0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
_ALARMS = [key.removeprefix("alarm.") for key in catalogue("en") if key.startswith("alarm.")]


class Metrics(Collector):
    def __init__(self, plant: Plant):
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._plant, self._registry = plant, CollectorRegistry()
        self._parts, self._sorted, self._unsorted = (
            Counter(f"sortline_{name}", about, labels, registry=self._registry)
            for name, about, labels in (
                ("parts", "Settled parts. One whose fate is corrected later counts again.", ["outcome"]),
                ("sorted", "Sorted parts.", ["gate", "type"]),
                ("unsorted", "Parts that went to recheck or were lost.", ["reason"]),
            )
        )
        self._stages = Histogram(
            "sortline_stage_seconds", "The time of each stage.", ["stage"], registry=self._registry, buckets=_BOUNDS_S
        )
        # A series that first appears at 1 shows no increase.
        for outcome in (Outcome.SORTED, Outcome.RECHECK, Outcome.LOST):
            self._parts.labels(outcome)
        for reason in set(Reason) - {Reason.IDENTIFIED}:
            self._unsorted.labels(reason)
        self._registry.register(self)
        for record in plant.store.news.after(0)[1]:  # such as those that a power cut has left in flight
            self._count(record)
        plant.store.news.listeners.append(self._count)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def _count(self, record: Record) -> None:
        self._parts.labels(record.outcome).inc()
        if record.outcome is Outcome.SORTED:
            self._sorted.labels(record.gate, record.type).inc()
        else:
            self._unsorted.labels(record.reason).inc()
        for stage, from_ms, until_ms in (
            ("picture", 0, record.picture_ms),
            ("detection", record.picture_ms, record.decided_ms),
            ("command", record.decided_ms, record.command_ms),
            ("trigger_to_command", 0, record.command_ms),
        ):
            if from_ms is not None and until_ms is not None:
                self._stages.labels(stage).observe(max(until_ms - from_ms, 0) / 1000)

    def collect(self) -> Iterator[Metric]:
        plant, devices = self._plant, devices_of(self._plant)
        with suppress(RefusedError):  # the alarm's gauge says so
            outcomes = plant.store.sums().glance()[0].outcomes
            yield CounterMetricFamily("sortline_triggers", "Since the database was made.", outcomes.total())
            yield GaugeMetricFamily("sortline_in_flight", "Parts not yet settled.", outcomes[Outcome.IN_FLIGHT])
        yield _flags("state", "The line's state.", {state: state is plant.line.state for state in State})
        active = {alarm.code for alarm in plant.steward.alarms()[0]}
        yield _flags("alarm", "Active alarms.", {code: code in active for code in _ALARMS})
        yield _flags("device_up", "Devices and links.", {role: one.ok for role, one in devices.items()}, "device")
        faults = CounterMetricFamily("sortline_device_faults", "Faults that were skipped.", labels=["device", "kind"])
        for role, health in devices.items():
            for kind, count in health.counts.items():
                faults.add_metric([role, kind], count)
        yield faults
        yield CounterMetricFamily("sortline_dropped_pictures", "Not kept in time.", plant.line.dropped_pictures)
        with suppress(OSError):
            disk = shutil.disk_usage(plant.store.folder)
            yield GaugeMetricFamily("sortline_disk_free_bytes", "On the data folder's disk.", disk.free)
            yield GaugeMetricFamily("sortline_disk_size_bytes", "Of the data folder's disk.", disk.total)


def _flags(name: str, about: str, flags: dict[str, bool], label: str | None = None) -> Metric:
    gauge = GaugeMetricFamily(f"sortline_{name}", about, labels=[label or name])
    for key, flag in flags.items():
        gauge.add_metric([key], flag)
    return gauge
