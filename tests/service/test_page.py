"""The operator page, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from rigs.line import TOKEN, line_toml
from sortline_service.vision.model_file import BUNDLED, Model

NAME = "<img src=x onerror=alert(1)>磁瓦"


@pytest.fixture
def page(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium"))
        expect.set_options(timeout=20_000)
        yield browser.new_page()
        browser.close()


def test_an_operator_runs_the_line(page, serve, board, frames, tmp_path):
    model = Model.read(BUNDLED)
    types = [NAME if name == "H" else name for name in model.manifest.types]
    model.with_manifest(types=types).write(tmp_path / "named.sortline")
    camera = frames({"H": 80}, {})
    daemon = serve(line_toml(board, camera, [NAME], model="named.sortline", controller="deadline_ms = 5000"))
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    page.goto(f"{daemon.url}/docs")
    expect(page.get_by_text("/api/v1/line/start").first).to_be_visible()

    page.goto(daemon.url)
    expect(page.locator("#state")).to_have_text("Stopped")
    page.get_by_role("button", name="Start").click()
    for token in ("wrong", TOKEN):
        page.get_by_label("Engineer's token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in-problem")).to_contain_text("not this line's token")
    expect(page.locator("#state")).to_have_text("Running")

    board.trigger()
    expect(page.locator(".box")).to_contain_text(NAME)
    expect(page.locator("#bins li").first).to_have_text(f"Gate 1{NAME}1")
    assert page.locator("img").count() == 1
    board.trigger()
    expect(page.locator("#parts tr").first).to_contain_text("No part in the picture")
    expect(page.locator("#devices")).to_contain_text("named.sortline")

    board.unplug()
    expect(page.locator("#alarms")).to_contain_text("Check the controller's cable")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#alarms")).to_contain_text("Acknowledged")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#state")).to_have_text("Stopped")
    board.plug()
    expect(page.locator("#alarms")).to_be_empty()
    page.get_by_role("button", name="Dry run").click()
    expect(page.locator("#state")).to_have_text("Dry run")
    assert board.trigger()[1] == 0
    expect(page.locator("#decision")).to_contain_text("would go to gate 1")
    daemon.close()
    expect(page.locator("#state")).to_have_text("No connection")

    assert errors == []
    assert all(url.startswith((daemon.url, "data:")) for url in requests)
