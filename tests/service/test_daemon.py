"""`sortline serve` with a board on a pty."""

import os
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from rigs.line import ALARM_S, line_toml, wait_for
from sortline_hardware.pictures import write_picture
from sortline_service.line.troubles import RECHECK_RUN
from sortline_service.store.pictures import Pictures
from sortline_service.vision.model_file import BUNDLED, Model

PATIENT = "deadline_ms = 5000"  # so that a busy test machine makes no part late


def fates(daemon):
    return [(part["id"], part["gate"], part["outcome"], part["reason"]) for part in daemon.parts()]


def waits_for_its_gate(daemon):
    return any(gate and outcome == "in_flight" for _, gate, outcome, _ in fates(daemon))


def test_each_trigger_gets_one_command_and_one_row(serve, board, frames, tmp_path):
    camera = frames({"H": 80}, {"J": 80}, {"H": 80}, {"I": 80}, {}, {"H": 40, "J": 120}, {"H": 20}, {})
    (tmp_path / "frames" / "007.png").write_text("damaged")
    daemon = serve(line_toml(board, camera, "HJ", controller=PATIENT))
    assert daemon.status()["state"] == "stopped"
    commands = [board.trigger()]
    daemon.start()
    board.write(b"\x00\xffnoise\n")
    commands += [board.trigger() for _ in range(8)]
    assert fates(daemon) == [
        (1, 0, "recheck", "stopped"),
        (2, 2, "sorted", "identified"),
        (3, 1, "sorted", "identified"),
        (4, 0, "recheck", "no_gate"),
        (5, 0, "recheck", "no_part"),
        (6, 0, "recheck", "mixed_types"),
        (7, 0, "recheck", "cut_off"),
        (8, 0, "recheck", "no_picture"),
        (9, 1, "sorted", "identified"),
    ]
    assert commands == [fate[:2] for fate in fates(daemon)]
    assert board.line(0.3) is None
    status = daemon.status()
    assert status["counts"] == {"triggers": 9, "sorted": 3, "recheck": 6, "lost": 0, "in_flight": 0}
    assert [(one["gate"], one["count"]) for one in status["bins"]] == [(1, 2), (2, 1), (0, 6)]
    assert status["devices"]["controller"]["counts"]["noise"] == 1
    assert daemon.close() == 0

    again = serve(line_toml(board, camera, "HJ"))
    assert (again.status()["state"], again.status()["counts"]) == ("stopped", status["counts"])
    assert board.trigger() == (10, 0)


def test_a_run_of_rechecks_raises_an_alarm_and_the_line_goes_on(serve, board, frames):
    daemon = serve(line_toml(board, frames(*[{}] * RECHECK_RUN, {"H": 80}), "H", controller=PATIENT)).start()
    assert {board.trigger()[1] for _ in range(RECHECK_RUN)} == {0}
    wait_for(lambda: daemon.alarms() == {"rechecks"})
    assert board.trigger()[1] == 1
    wait_for(lambda: not daemon.alarms())


def test_a_cropped_camera_fires_no_gate(serve, board, frames, tile_picture, tmp_path):
    camera = frames()
    write_picture(tmp_path / "frames" / "cropped.png", tile_picture(C=60)[40:440, :480])  # it now looks like an F
    daemon = serve(line_toml(board, camera, "ABCDEFGHIJ", controller=PATIENT)).start()
    assert board.trigger() == (1, 0)
    assert fates(daemon)[0][3] == "picture_shape"
    wait_for(lambda: daemon.alarms() == {"picture_shape"})


def test_a_model_of_raw_counts_sorts_deep_frames_and_refuses_8_bits(serve, board, frames, tile_picture, tmp_path):
    camera, grey = frames({"H": 80}), tile_picture(H=80)
    write_picture(tmp_path / "frames" / "001.tif", 7000 + 3 * grey.astype("uint16"))
    Model.read(BUNDLED).with_manifest(levels=(7000, 7765)).write(tmp_path / "raw.sortline")
    daemon = serve(line_toml(board, camera, "H", model="raw.sortline", controller=PATIENT)).start()
    assert board.trigger() == (1, 0)
    assert fates(daemon)[0][3] == "picture_depth"
    wait_for(lambda: daemon.alarms() == {"picture_depth"})
    assert board.trigger() == (2, 1)
    wait_for(lambda: not daemon.alarms())


def test_killing_everything_just_after_a_command_loses_no_row(serve, board, frames):
    toml = line_toml(board, frames({"H": 80}), "H", controller=PATIENT)
    commands = []
    for _ in range(2):
        daemon = serve(toml).start()
        line = daemon.line_process()
        commands += [board.trigger() for _ in range(3)]
        daemon.process.kill()
        line.kill()
        daemon.process.wait()
    daemon = serve(toml)
    assert [fate[:2] for fate in fates(daemon)] == commands
    assert len({part for part, _ in commands}) == 6
    assert daemon.status()["counts"]["in_flight"] == 0


def test_a_dead_line_process_comes_back_stopped_and_its_part_is_lost(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller=PATIENT, delay_ms=30_000)).start()
    board.write(b"TRIG\n")
    wait_for(lambda: waits_for_its_gate(daemon))
    daemon.line_process().kill()
    wait_for(lambda: daemon.alarms() == {"interrupted"}, 60)
    assert daemon.status()["state"] == "stopped"
    assert board.trigger() == (2, 0)
    assert fates(daemon) == [(1, 1, "lost", "crash"), (2, 0, "recheck", "stopped")]


def test_without_its_daemon_the_line_fires_nothing_and_exits(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller=PATIENT, delay_ms=30_000)).start()
    line = daemon.line_process()
    board.write(b"TRIG\n")
    wait_for(lambda: waits_for_its_gate(daemon))
    daemon.process.kill()
    assert board.command() == (1, 0)
    wait_for(lambda: not line.is_running() or line.status() == psutil.STATUS_ZOMBIE)


def test_a_frozen_line_is_a_fault_and_fires_nothing_overdue(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H")).start()
    line = daemon.line_process().pid
    os.kill(line, signal.SIGSTOP)
    try:
        wait_for(lambda: daemon.status()["state"] == "fault")
        board.write(b"TRIG\nTRIG\n")
        time.sleep(0.3)
        assert daemon.api.get("/healthz").status_code == 503
    finally:
        os.kill(line, signal.SIGCONT)
    assert [board.command(), board.command()] == [(1, 0), (2, 0)]
    assert {fate[3] for fate in fates(daemon)} == {"too_late"}


def test_a_delayed_gate_waits_and_stop_calls_it_off(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller=PATIENT, delay_ms=1000)).start()
    for _ in range(5):  # on a busy machine, a command may rightly be called off as too late
        sent_s = time.monotonic()
        if gate := board.trigger()[1]:
            break
    assert gate == 1
    assert time.monotonic() - sent_s > 0.9
    board.write(b"TRIG\n")
    wait_for(lambda: waits_for_its_gate(daemon))
    daemon.api.post("/api/v1/line/stop")
    assert board.command()[1] == 0
    assert fates(daemon)[-1][3] == "stopped"


def test_both_devices_come_back_by_themselves(serve, board, rig, tile_picture):
    rig.show(tile_picture(H=80))
    camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\nslack_ms = 1000"
    daemon = serve(line_toml(board, camera, "H", controller=PATIENT)).start()
    rig.unplug()
    wait_for(lambda: daemon.alarms() == {"camera"})
    assert board.trigger() == (1, 0)
    board.unplug()
    wait_for(lambda: daemon.alarms() == {"camera", "controller"})
    rig.plug()
    board.plug()
    wait_for(lambda: not daemon.alarms())
    assert board.trigger() == (2, 1)
    assert fates(daemon)[0][3] == "no_picture"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_no_gate_fires_while_the_journal_cannot_be_written(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller=PATIENT)).start()
    line = daemon.line_process().pid
    resource.prlimit(line, resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY))
    assert board.trigger() == (1, 0)
    wait_for(lambda: daemon.alarms() == {"journal"})
    assert daemon.api.post("/api/v1/line/start").status_code == 409
    resource.prlimit(line, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.start()
    assert board.trigger() == (2, 1)
    assert fates(daemon) == [(1, 0, "recheck", "not_recorded"), (2, 1, "sorted", "identified")]


def test_a_locked_database_stops_the_line_and_loses_nothing(serve, board, frames, tmp_path):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller=PATIENT)).start()
    with closing(sqlite3.connect(tmp_path / "data" / "sortline.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        wait_for(lambda: daemon.alarms() == {"database"}, ALARM_S)
        assert board.trigger() == (1, 1)
        wait_for(lambda: daemon.status()["state"] == "stopped")
        assert daemon.alarms() == {"database", "interrupted"}
    wait_for(lambda: fates(daemon) == [(1, 1, "sorted", "identified")])
    wait_for(lambda: daemon.alarms() == {"interrupted"}, ALARM_S)  # the row shows before its commit has returned


def test_on_a_filling_disk_pictures_go_first_and_then_the_line_stops(serve, board, frames, tmp_path, own_disk):
    (tmp_path / "data").mkdir()
    toml = line_toml(board, frames({"H": 80}, {}), "H", controller=PATIENT) + "[storage]\nsample_every = 1"
    daemon = serve(toml, prefix=own_disk(tmp_path / "data", "300m")).start()
    data = Path(f"/proc/{daemon.process.pid}/root{tmp_path}/data")
    assert [board.trigger()[1] for _ in range(4)] == [1, 0, 1, 0]
    wait_for(lambda: Pictures(data).parts() == [1, 2, 3, 4])
    with (data / "filler").open("wb", buffering=0) as filler:
        disk = shutil.disk_usage(data)
        os.posix_fallocate(filler.fileno(), 0, disk.free - disk.total // 10 + 8192)
        wait_for(lambda: Pictures(data).parts() in ([2, 3, 4], [2, 4]))
        assert daemon.status()["state"] == "running"
        filler.seek(0, os.SEEK_END)
        with pytest.raises(OSError, match="No space"):
            while True:
                filler.write(bytes(2**20))
        wait_for(lambda: "disk" in daemon.alarms() and daemon.status()["state"] == "stopped", ALARM_S)
        assert {board.trigger()[1] for _ in range(20)} == {0}
        assert "disk is full" in daemon.api.post("/api/v1/line/start").json()["detail"]
    (data / "filler").unlink()
    wait_for(lambda: daemon.api.post("/api/v1/line/start").is_success)
    assert board.trigger() == (25, 1)
    assert len(daemon.parts()) == 25
    assert daemon.status()["counts"] == {"triggers": 25, "sorted": 3, "recheck": 22, "lost": 0, "in_flight": 0}


def test_a_flood_of_triggers_goes_to_recheck_in_order_and_with_a_reason(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}), "H", controller="command = 'SORT {trigger} {gate}'")).start()
    commands = []
    for first in range(0, 3000, 100):
        board.write(b"".join(b"TRIG %d\n" % number for number in range(first, first + 100)))
        commands += [board.command() for _ in range(100)]
    assert [number for number, _ in commands] == list(range(3000))
    assert daemon.status()["counts"]["triggers"] == 3000
    assert {"overload"} <= {fate[3] for fate in fates(daemon)} <= {"overload", "too_late", "identified"}
    assert any(gate for _, gate in commands[-1000:])


def test_a_switch_position_leaves_neighbours_to_their_own_triggers(serve, board, frames):
    camera = frames({"H": 35, "J": 120}, {"H": 78, "J": 125}, {"H": 35})
    daemon = serve(line_toml(board, camera, "HJ", controller=PATIENT) + "[switch]\nx_px = 530").start()
    assert [board.trigger()[1] for _ in range(3)] == [2, 0, 0]
    assert [(part["reason"], len(part["detections"])) for part in daemon.parts()] == [
        ("identified", 2),
        ("mixed_types", 2),
        ("no_part", 1),
    ]
