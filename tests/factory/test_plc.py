"""mbpoll plays the PLC."""

import socket
import time

import psutil

from rigs.line import line_toml, wait_for
from rigs.peers import (
    ALARM,
    CLEAR_ERROR,
    LOAD_RECIPE,
    MISSED,
    READY,
    RESULT_ACK,
    RUNNING,
    START,
    STOP,
    TRIGGER,
    TRIGGER_ACK,
    VALID,
)


def controlled_by(plc, camera, **options):
    gates = "".join(f"[[gates]]\nnumber = {n}\ntypes = ['{name}']\n" for n, name in enumerate("HC", 1))
    controller = "[controller]\nkind = 'PLC'\ndeadline_ms = 5000\n"
    return f"[server]\nport = 0\n[camera]\n{camera}\n{controller}{plc.toml(**options)}{gates}"


def test_a_thousand_parts_are_neither_missed_nor_doubled(serve, plc, frames):
    daemon = serve(controlled_by(plc, frames({"H": 80}, {"C": 80}, {}, {"A": 80})))
    plc.get_ready()
    assert plc.order(START).state == 6
    acquisitions, results = [], []
    for number in range(1000):  # each trigger also takes the result before it
        plc.write(TRIGGER | RESULT_ACK * bool(number), count=70_000 * number)
        acquisitions.append(plc.until(TRIGGER_ACK).acquisition)
        plc.write()
        results.append(plc.until(VALID))
    plc.take()
    assert acquisitions == [one.part for one in results] == list(range(1, 1001))
    expected = [(8, 1, 1), (3, 2, 1), (0, 0, 2), (1, 0, 8)] * 250
    assert [(one.type, one.gate, one.reason) for one in results] == expected
    seen = wait_for(lambda: (seen := plc.read()).sorted + seen.recheck == 1000 and seen)
    assert (seen.triggers, seen.sorted, seen.lost, seen.error) == (1000, 500, 0, 0)
    rows = [(one["id"], one["gate"], one["encoder_count"]) for one in daemon.parts()]
    assert rows == [(one.part, one.gate, 70_000 * number) for number, one in enumerate(results)]


def test_the_records_say_what_the_plc_was_told(serve, plc, frames):
    daemon = serve(controlled_by(plc, frames({"H": 80}), watchdog_ms=3000))
    assert "controller" in daemon.alarms()
    wait_for(lambda: plc.poll("-r", 1, "127.0.0.1", 7).returncode == 0)  # the heartbeat alone
    plc.write(START | TRIGGER)  # bits that stood before the server was there
    seen = plc.until(TRIGGER_ACK)
    assert (seen.acquisition, seen.error, seen.status & RUNNING) == (0, 1, 0)
    plc.get_ready()
    plc.write(CLEAR_ERROR)
    assert (plc.trigger(), plc.take().reason, plc.read().error) == (1, 21, 0)

    plc.order(START)
    plc.trigger()
    assert plc.take(MISSED).gate == 1
    assert [plc.trigger() for _ in range(8)] == list(range(3, 11))
    wait_for(lambda: plc.write() and plc.read().waiting == 8)
    assert not plc.read().status & READY
    assert plc.order(STOP).state == 2
    assert [plc.take().gate for _ in range(8)] == [1] + [0] * 7  # the first had been read

    plc.order(START)
    plc.trigger()
    wait_for(lambda: "controller" in daemon.alarms())  # its heartbeat has stopped
    assert not plc.read().status & (READY | VALID)
    plc.get_ready()
    before = plc.trigger()
    daemon.line_process().kill()
    wait_for(lambda: plc.write() and "interrupted" in daemon.alarms())
    plc.get_ready()
    assert plc.trigger() > before
    assert plc.take().reason == 21
    reasons = ["stopped", "too_late", "identified", *["stopped"] * 7, "link_lost", "crash", "stopped"]
    assert [one["reason"] for one in daemon.parts()] == reasons
    assert daemon.ask("POST", "gates/1/test-fire", status=409)["code"] == "plc_has_the_gates"
    assert daemon.ask("GET", "setup")["controller"] == "plc"
    assert daemon.ask("GET", "setup/checks")["capacity"]["rate_per_min"] > 0


def test_beside_another_controller_it_follows_chooses_and_stops(serve, plc, board, frames):
    daemon = serve(
        line_toml(board, frames({"H": 80}), "HC", controller="deadline_ms = 5000") + plc.toml("recipes = ['x', '换']")
    )
    model = daemon.status()["model"]["name"]
    daemon.ask("POST", "recipes", {"name": "换", "model": model, "gates": {"H": 2}})
    plc.get_ready()
    assert plc.order(LOAD_RECIPE, 1).error == 5
    assert plc.order(LOAD_RECIPE, 2).recipe == 2
    plc.order(START)
    commands = [board.trigger() for _ in range(12)]
    assert [(one.part, one.gate) for one in (plc.take() for _ in commands)] == commands
    assert commands[0][1] == 2

    plc.write(STOP)
    wait_for(lambda: daemon.status()["state"] == "stopped")
    daemon.ask("POST", "line/start")
    wait_for(lambda: daemon.status()["state"] == "stopped")  # since the bit still stands
    changes = [(one["who"], one["action"]) for one in daemon.ask("GET", "changes")["items"]]
    assert {("PLC", "activate_recipe"), ("PLC", "start"), ("PLC", "stop")} <= set(changes)

    children = psutil.Process(daemon.process.pid).children()
    (server,) = (one for one in children if any(link.laddr.port == plc.port for link in one.net_connections()))
    server.kill()
    assert board.trigger() == (13, 0)
    wait_for(lambda: (seen := plc.read()) and seen.triggers == 13)


def test_only_listed_addresses_write(serve, plc, board, frames):
    with socket.create_server(("127.0.0.1", plc.port)):
        daemon = serve(line_toml(board, frames({}), "H") + plc.toml("word_order = 'little'", writers="['127.0.0.2']"))
        wait_for(lambda: "plc" in daemon.alarms())
    board.trigger()
    seen = wait_for(lambda: (seen := plc.read()) and seen.triggers and not seen.status & ALARM and seen)
    assert (seen.triggers, seen.state) == (2**16, 2)
    assert not plc.write()
    assert not plc.write(START)
    assert plc.poll("-t", 0, "-r", 3, "127.0.0.1", 1).returncode  # nor as a coil
    with socket.create_connection(("127.0.0.1", plc.port)) as stranger:
        stranger.sendall(bytes(range(256)) * 40)
    with socket.create_connection(("127.0.0.1", plc.port), source_address=("127.0.0.2", 0)) as listed:
        assert daemon.status()["state"] == "stopped"
        for address, value, answer in ((100, 1, 0x86), (0, 0, 6), (1, 1, 6), (0, START, 6)):
            listed.sendall(bytes([0, 1, 0, 0, 0, 6, 1, 6, 0, address, 0, value]))
            assert listed.recv(99)[7] == answer
    wait_for(lambda: daemon.status()["state"] == "running")
    heartbeat = plc.read().heartbeat
    time.sleep(0.3)
    wait_for(lambda: plc.read().heartbeat != heartbeat)
