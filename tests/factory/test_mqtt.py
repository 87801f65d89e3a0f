import json
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
import trustme

from rigs.line import line_toml, wait_for
from sortline_hardware.errors import DeviceError
from sortline_service.config import Config
from sortline_service.doctor import examine
from sortline_service.factory.mqtt import connect
from sortline_service.journal import JournalWriter
from sortline_service.records import Outcome, Reason, Record
from sortline_service.store import Store
from sortline_service.store.backup import back_up, restore


def test_every_part_arrives_across_restarts_of_the_broker_and_the_daemon(serve, broker, board, frames):
    mosquitto = broker()
    toml = line_toml(board, frames({"H": 80}, {}), "H", controller="deadline_ms = 5000")
    toml += f"[mqtt]\nhost = '127.0.0.1'\nport = {mosquitto.port}\ntopic = '厂/1'\n"
    daemon = serve(toml).start()
    commands = [board.trigger() for _ in range(40)]
    mosquitto.stop()
    commands += [board.trigger() for _ in range(250)]
    wait_for(lambda: "mqtt" in daemon.alarms())
    daemon.ask("POST", "line/stop")
    assert daemon.close() == 0
    entries = [json.loads(line) for line in daemon.log().splitlines() if not line.startswith("Ready")]
    assert {"alarm": "mqtt", "active": True, "level": "warning"}.items() <= next(
        e for e in entries if "alarm" in e
    ).items()

    daemon = serve(toml).start()
    commands += [board.trigger() for _ in range(5)]
    mosquitto.start()
    wait_for(lambda: {(one["id"], one["gate"]) for one in mosquitto.heard("厂/1/parts")} == set(commands), 60)
    assert mosquitto.heard("厂/1/parts")[-1] == daemon.parts()[-1]
    wait_for(lambda: any(one["code"] == "mqtt" and one["cleared_at"] for one in mosquitto.heard("厂/1/alarms")))
    wait_for(lambda: len({one["id"] for one in mosquitto.heard("厂/1/state") if one["state"] == "running"}) == 2)
    status = mosquitto.retained("厂/1/status")
    assert (status["online"], status["state"], status["counts"]["triggers"]) == (True, "running", 295)
    daemon.process.kill()
    wait_for(lambda: mosquitto.retained("厂/1/status") == {"online": False})


def test_tls_and_credentials(serve, broker, board, frames, program, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "broker.pem")
    subprocess.run(
        [program("mosquitto_passwd", "mosquitto"), "-b", "-c", tmp_path / "users", "line", "密 码"], check=True
    )
    mosquitto = broker(f"certfile {pem}\nkeyfile {pem}\npassword_file {tmp_path}/users\nallow_anonymous false")
    (tmp_path / "password.txt").write_text("密 码\r\n", "utf-8-sig")
    (tmp_path / "wrong.txt").write_text("wrong")
    toml = line_toml(board, frames({}), "H") + f"[mqtt]\nhost = '127.0.0.1'\nport = {mosquitto.port}\ntopic = 'a'\n"
    toml += "username = 'line'\npassword_file = 'password.txt'\nauthority = 'ca.pem'\n"
    daemon = serve(toml)
    board.trigger()
    assert wait_for(lambda: mosquitto.heard("a/parts"))[0]["reason"] == "stopped"
    for right, wrong, cause in (
        ("ca.pem", "other.pem", "CERTIFICATE"),
        ("password.txt", "wrong.txt", "Not authorized"),
    ):
        with pytest.raises(DeviceError, match=cause):
            connect(Config.parse(toml.replace(right, wrong), tmp_path / "line.toml").mqtt, as_line=False)
    findings = {one.subject: one.ok for one in examine(Config.read(tmp_path / "line.toml"))}
    assert findings["mqtt"]
    assert daemon.close() == 0
    assert mosquitto.retained("a/status") == {"online": False}
    back_up(tmp_path / "line.toml", tmp_path / "backup.zip", pictures=False)
    restored = Config.read(restore(tmp_path / "backup.zip", tmp_path / "other PC")).mqtt
    assert restored.authority.read_bytes() == authority.cert_pem.bytes()
    assert not restored.password_file.exists()


def test_what_the_broker_denies_is_an_alarm_and_is_sent_again(serve, broker, board, frames, tmp_path):
    (rules := tmp_path / "rules").write_text("topic a/status\ntopic a/alarms\ntopic a/state\n")
    mosquitto = broker(f"allow_anonymous true\nacl_file {rules}")
    daemon = serve(
        line_toml(board, frames({}), "H") + f"[mqtt]\nhost = '127.0.0.1'\nport = {mosquitto.port}\ntopic = 'a'"
    )
    part, _ = board.trigger()
    wait_for(lambda: any("Not authorized" in alarm["cause"] for alarm in daemon.status()["alarms"]))
    rules.write_text("topic #\n")
    mosquitto.stop()
    mosquitto.start()
    assert wait_for(lambda: mosquitto.heard("a/parts"))[0]["id"] == part
    wait_for(lambda: not daemon.alarms())


def test_the_backlog_waits_for_parts_in_flight_and_tells_late_news(tmp_path):
    with closing(Store(tmp_path)) as store, closing(JournalWriter(store.journal)) as journal:

        def after(*records):
            for record in records:
                journal.append(record)
            store.sync()
            entries, mark = store.backlog().after(store.backlog().bookmark(), 100)
            store.save_bookmark(mark)
            return [(record.id, record.outcome) for record, _ in entries]

        def lost(part):
            return Record(part, 1e9, outcome=Outcome.LOST, reason=Reason.LINK_LOST)

        assert after(lost(1)) == []  # from before there was a broker
        assert after(lost(2), Record(3, 1e9), lost(6)) == [(2, "lost")]
        assert after(lost(3)) == [(3, "lost"), (6, "lost")]
        assert after(replace(lost(2), outcome=Outcome.SORTED, reason=Reason.IDENTIFIED)) == [(2, "sorted")]
        assert after(lost(4), Record(5, 1e9)) == [(4, "lost")]  # they had waited for a full disk
        assert after(lost(5)) == [(5, "lost")]
        assert after() == []
