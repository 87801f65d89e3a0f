import re

import httpx
import pytest

from rigs.line import TOKEN, line_toml


@pytest.fixture
def toml(board, frames):
    camera = frames({"H": 80})
    return lambda **options: line_toml(board, camera, "H", **options)


def stranger(daemon):
    return httpx.Client(base_url=daemon.url, trust_env=False)


def test_only_the_token_or_a_login_changes_anything(serve, toml):
    daemon = serve(toml())
    with stranger(daemon) as guest:
        paths = guest.get("/openapi.json").json()["paths"]
        changing = [
            (method, path) for path in paths for method in paths[path] if method != "get" and "/auth/" not in path
        ]
        assert len(changing) >= 2
        for method, path in changing:
            assert guest.request(method, path).status_code == 401
            assert guest.request(method, path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert guest.get("/api/v1/status").json()["state"] == "stopped"

        assert guest.post("/api/v1/auth/login", json={"token": "错"}).status_code == 401
        assert guest.post("/api/v1/auth/login", json={"token": TOKEN}).status_code == 204
        assert guest.post("/api/v1/line/start", headers={"Origin": "http://localhost:1"}).status_code == 403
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


def test_open_to_the_network_reading_needs_the_token_too(serve, toml):
    daemon = serve(toml(server="host = '0.0.0.0'"))
    with stranger(daemon) as guest:
        codes = [
            guest.get(path).status_code
            for path in ("/healthz", "/", "/api/v1/status", "/api/v1/parts", "/api/v1/picture")
        ]
    assert codes == [200, 200, 401, 401, 401]
    assert daemon.status()["signed_in"]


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
