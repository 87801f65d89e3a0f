import json
import re
import ssl
import time

import pytest
import trustme

from rigs.line import TOKEN, line_toml
from sortline_hardware.errors import InputError
from sortline_service.web.access import Access
from sortline_service.web.accounts import Role


@pytest.fixture
def toml(board, frames):
    camera = frames({"H": 80})
    return lambda **options: line_toml(board, camera, "H", **options)


def test_other_websites_and_guessers_are_refused(serve, toml):
    daemon = serve(toml())
    with daemon.client() as guest:
        assert guest.post("/api/v1/auth/login", json={"token": "错"}).status_code == 401
        assert guest.post("/api/v1/auth/login", json={"token": TOKEN}).status_code == 204
        assert guest.post("/api/v1/line/start", headers={"Origin": "http://localhost:1"}).status_code == 403
        assert guest.get("/api/v1/picture", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert guest.get("/api/v1/status", headers={"Host": "rebound.example"}).status_code == 400
        assert guest.post("/api/v1/line/start", headers={"Origin": daemon.url}).json()["state"] == "running"
        cookies = dict(guest.cookies)
        guest.post("/api/v1/auth/logout")
        guest.cookies = cookies
        assert guest.post("/api/v1/line/stop").status_code == 401

        assert guest.post("/api/v1/auth/login", content=b"x" * 70_000).status_code == 413
        for tokens, last in [(["old"] * 30, 401), (map(str, range(21)), 429)]:
            assert [guest.post("/api/v1/auth/login", json={"token": one}).status_code for one in tokens][-1] == last
    assert TOKEN not in daemon.log()


def test_the_first_start_makes_a_token_and_keeps_only_its_hash(serve, toml, tmp_path):
    first = serve(toml(), token="")
    token = re.search(r"only this once: (\S+)", first.log())[1]
    first.close()
    second = serve(toml(), token=" ")
    assert "only this once" not in second.log()
    assert not any(token.encode() in path.read_bytes() for path in (tmp_path / "data").iterdir() if path.is_file())
    assert second.api.post("/api/v1/line/start").status_code == 401
    assert second.api.post("/api/v1/line/start", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_open_to_the_network_over_tls_reading_needs_a_role_too(serve, toml, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "line.pem")
    daemon = serve(toml(server="host = '0.0.0.0'\ncertificate = 'line.pem'"))
    with daemon.client(verify=trust) as guest, daemon.client(TOKEN, verify=trust) as engineer:
        paths = guest.get("/openapi.json").json()["paths"]
        readable = [path for path in paths if "get" in paths[path]]
        assert {path for path in readable if guest.get(path).status_code != 401} == {"/healthz", "/words/{language}"}

        account = {"name": "Wall 显示屏", "role": "viewer", "password": "密码 12345678"}
        made = engineer.post("/api/v1/accounts", json=account).json()
        assert guest.post("/api/v1/auth/login", json=account | {"password": "other"}).json()["code"] == "wrong_password"
        login = guest.post("/api/v1/auth/login", json=account | {"name": " wall 显示屏"})
        assert "Secure" in login.headers["set-cookie"]
        assert guest.get("/api/v1/status").json()["user"] == {"name": "Wall 显示屏", "role": "viewer"}
        with guest.stream("GET", "/api/v1/events") as events:
            engineer.delete(f"/api/v1/accounts/{made['id']}")
            events.read()  # returns only because the stream has ended
        assert guest.get("/api/v1/status").status_code == 401
        engineer.post("/api/v1/accounts", json=account)
    assert not any(b"12345678" in path.read_bytes() for path in (tmp_path / "data").iterdir() if path.is_file())


def test_the_stream_tells_each_part_once_and_a_software_trigger_fires_nothing(serve, toml, board):
    daemon = serve(toml(controller="deadline_ms = 5000"))
    daemon.ask("POST", "lots", {"name": "L1"})
    with daemon.api.stream("GET", "/api/v1/events") as stream:
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events)["state"] == "stopped"
        assert board.trigger() == (1, 0)
        tried = daemon.ask("POST", "line/trigger")
        daemon.start()
        assert daemon.ask("POST", "line/trigger")["gate"] == 0
        assert board.trigger() == (4, 1)
        parts = (event for event in events if "outcome" in event)
        told = [next(parts) for _ in range(4)]
    assert [part["reason"] for part in told] == ["stopped", "software_trigger", "software_trigger", "identified"]
    assert told[1] == tried
    assert (tried["type"], tried["planned_gate"], tried["lot"], tried["command_ms"]) == ("H", 1, "L1", None)


def test_parts_come_in_pages(serve, toml, board):
    daemon = serve(toml())
    for _ in range(4):
        board.trigger()
    first = daemon.api.get("/api/v1/parts?limit=2").json()
    second = daemon.api.get("/api/v1/parts", params={"limit": 2, "cursor": first["next"]}).json()
    assert [part["id"] for part in first["items"] + second["items"]] == [4, 3, 2, 1]
    assert second["next"] is None
    for query in ("limit=1001", "limit=0", "limit=x", f"cursor={2**70}"):
        answer = daemon.api.get(f"/api/v1/parts?{query}")
        assert (answer.status_code, answer.json()["detail"].split(":")[0]) == (422, query.split("=")[0])


def test_an_engineer_at_an_operators_screen_leaves_no_rights_behind(tmp_path, monkeypatch):
    access = Access(tmp_path)
    operator, _ = access.accounts.add("Early", Role.OPERATOR, "12345678")
    engineer, token = access.accounts.add("MES", Role.ENGINEER, None)
    with pytest.raises(InputError, match="taken"):
        access.accounts.add(" EARLY", Role.ENGINEER, None)
    helping, own = access.sign_in(engineer, access.sign_in(operator, "")), access.sign_in(engineer, "")
    assert access.by_cookie(helping) is engineer
    later_s = time.monotonic() + 1801
    monkeypatch.setattr(time, "monotonic", lambda: later_s)
    assert (access.by_cookie(helping), access.by_cookie(own)) == (operator, engineer)
    access.accounts.change(engineer.id, Role.VIEWER, None)
    assert (access.by_cookie(own), Access(tmp_path).by_token(token, "").role) == (None, Role.VIEWER)
