"""`sortline serve` with the tracking controller. Parts keep coming while things break."""

import os
import signal
from contextlib import closing

import pytest

from rigs.line import ALARM_S, RETURN_S, wait_for
from rigs.tracking import TrackingRig
from sortline_hardware.simulator.belt import Load


@pytest.fixture
def plant(board):
    with closing(TrackingRig(board, "H", 600)) as plant:
        yield plant


def sorts(plant):
    before = plant.machine.tally()["right"]
    plant.feeding = True
    wait_for(lambda: plant.machine.tally()["right"] > before)


def adds_up(daemon, plant):
    """Once the belt is empty, the records say what lies in the bins."""
    plant.feeding = False
    wait_for(lambda: not plant.machine.belt.loads)
    bins = plant.machine.tally()
    expected = {"triggers": bins["parts"], "sorted": bins["right"], "recheck": bins["recheck"]}
    wait_for(lambda: daemon.status()["counts"]["triggers"] >= bins["parts"] and not daemon.status()["counts"]["lost"])
    assert daemon.status()["counts"] == expected | {"lost": 0, "in_flight": 0}
    assert not plant.machine.belt.outputs


def test_pulled_cables_a_frozen_line_and_kills_leave_the_counts_true(serve, plant, rig, tile_picture):
    rig.show(tile_picture(H=80))
    plant.camera = rig
    camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\ntrigger = 'hardware'"
    toml = plant.toml(camera, "confirm_ms = 80")
    daemon = serve(toml).start()
    for device, code in ((rig, "camera"), (plant, "controller")):
        sorts(plant)
        device.unplug()
        wait_for(lambda code=code: code in daemon.alarms(), ALARM_S)
        device.plug()
        wait_for(lambda code=code: code not in daemon.alarms(), RETURN_S)

    sorts(plant)
    line = daemon.line_process()
    os.kill(line.pid, signal.SIGSTOP)
    wait_for(lambda: "line" in daemon.alarms(), ALARM_S)
    line.kill()
    wait_for(lambda: daemon.status()["state"] == "stopped", 60)

    daemon.start()
    sorts(plant)
    line = daemon.line_process()
    daemon.process.kill()
    line.kill()
    daemon.process.wait()
    daemon = serve(toml)
    assert (daemon.status()["state"], daemon.alarms()) == ("stopped", {"gap"})
    (gap,) = daemon.api.get("/api/v1/gaps").json()
    assert gap["last_part"] < gap["next_part"]

    daemon.start()
    sorts(plant)
    plant.feeding = False
    assert daemon.close() == 0  # with parts in flight
    daemon = serve(toml)
    adds_up(daemon, plant)
    plant.camera = None  # it is closed first
    assert {"camera", "controller", "line", "interrupted", "gap"} <= {
        alarm["code"] for alarm in daemon.api.get("/api/v1/alarms").json()["items"]
    }
    part = next(part for part in daemon.parts() if part["confirmed"] and part["reported_ms"])
    assert 0 <= part["picture_ms"] <= part["decided_ms"] <= part["command_ms"] < 900 < part["reported_ms"]
    assert daemon.api.get(f"/api/v1/recipes/{part['recipe']}").json()["gates"]["H"] == part["gate"] == 8


def test_a_dry_run_a_jam_a_gate_without_air_and_a_restarted_controller(serve, plant, frames):
    daemon = serve(plant.toml(frames({"H": 80}), "confirm_ms = 80"))
    assert daemon.api.post("/api/v1/line/dry-run").json()["state"] == "dry_run"
    plant.feeding = True
    wait_for(lambda: plant.machine.tally()["recheck"])
    assert (8, "dry_run") in {(part["planned_gate"], part["reason"]) for part in daemon.parts()}
    assert not plant.machine.tally()["right"]

    daemon.start()
    plant.extra.append(Load(["H"], 2000))
    wait_for(lambda: "jam" in daemon.alarms())
    wait_for(lambda: "beam_blocked" in {part["reason"] for part in daemon.parts()})
    assert "jam" in {alarm["code"] for alarm in daemon.status()["missed_alarms"]}

    plant.machine.belt.without_air.add(8)
    wait_for(lambda: "unconfirmed" in daemon.alarms())
    assert daemon.status()["counts"]["lost"]
    plant.machine.belt.without_air.clear()
    wait_for(lambda: "unconfirmed" not in daemon.alarms())

    plant.machine.restart_controller()
    wait_for(lambda: "controller_restart" in daemon.alarms(), ALARM_S)
    assert daemon.status()["state"] == "stopped"
    daemon.start()
    sorts(plant)


def test_a_board_with_too_few_outputs_is_named(sortline, plant, frames, tmp_path):
    (tmp_path / "line.toml").write_text(plant.toml(frames({})).replace("number = 10", "number = 11"))
    assert "too few for gate 11" in sortline("serve", "--config", tmp_path / "line.toml", fails=True)
