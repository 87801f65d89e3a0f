"""The API against its own OpenAPI document."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from rigs.line import TOKEN, line_toml
from sortline_service.words import catalogue

ROLES = [None, "viewer", "operator", "engineer"]


@pytest.fixture
def daemon(serve, board, frames):
    daemon = serve(line_toml(board, frames({"H": 80}, {}), "H", controller="deadline_ms = 5000")).start()
    board.trigger(), board.trigger()
    board.never_wait()
    return daemon


def test_every_changing_route_refuses_a_caller_without_its_role(daemon):
    tokens = {role: role and daemon.ask("POST", "accounts", {"name": role, "role": role})["token"] for role in ROLES}
    before = daemon.ask("GET", "changes")
    paths = daemon.api.get("/openapi.json").json()["paths"]
    checked = 0
    for path, method, operation in ((key, *pair) for key in paths for pair in paths[key].items()):
        needed = re.match(r"Operator|Engineer|", operation["description"])[0].lower()
        assert needed or method == "get" or "/auth/" in path, path
        for role in ROLES[: ROLES.index(needed or None)]:
            with daemon.client(tokens[role]) as caller:
                answer = caller.request(method, re.sub(r"\{\w+\}", "1", path))
            assert (answer.status_code, answer.json()["code"]) == ((403, "role") if role else (401, "sign_in")), path
            checked += 1
    assert checked > 50
    assert (daemon.status()["state"], daemon.ask("GET", "changes")) == ("running", before)
    with daemon.client(tokens["operator"]) as operator:
        assert operator.post("/api/v1/line/stop").json()["state"] == "stopped"
    (change,) = daemon.ask("GET", "changes?limit=1")["items"]
    assert (change["who"], change["action"], change["address"]) == ("operator", "stop", "127.0.0.1")


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(daemon, tmp_path):
    """The stream never ends, and wrong secrets would lock the others out; other tests cover both."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "10", "--phases", "examples,fuzzing"]
    options += ["-H", f"Authorization: Bearer {TOKEN}", "--request-timeout", "60", "--generation-database", "none"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{daemon.url}/openapi.json", *options]
    for choice in (["--exclude-path-regex", "events|login"], ["--include-path-regex", "login"]):
        done = subprocess.run([*command, *choice], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout
    assert "Traceback" not in daemon.log()


def test_every_code_in_the_source_has_its_words_in_both_languages():
    import sortline_service
    from sortline_service.records import Outcome, Reason

    english, chinese = catalogue("en"), catalogue("zh")
    source = "".join(path.read_text("utf-8") for path in Path(sortline_service.__file__).parent.rglob("*.py"))
    page = "".join(path.read_text("utf-8") for path in Path(sortline_service.__file__).parent.rglob("*.js"))
    calls = {"problem": "RefusedError", "alarm": "Trouble", "action": r"\.(?:did|ordering)"}
    used = {f"{table}.{code}" for table, call in calls.items() for code in re.findall(rf'{call}\("(\w+)"', source)}
    used |= {f"reason.{reason}" for reason in Reason} | {f"outcome.{outcome}" for outcome in Outcome}
    tables = "|".join({key.split(".")[0] for key in english})
    used |= set(re.findall(rf'"((?:{tables})\.\w+)"', page))
    assert len(used) > 250
    assert used - english.keys() == set()
    assert chinese.keys() == english.keys()
    for key, text in chinese.items():
        assert set(re.findall(r"\{\w+\}", text)) <= set(re.findall(r"\{\w+\}", english[key])), key
        assert re.search("[\u4e00-\u9fff]", text), key
