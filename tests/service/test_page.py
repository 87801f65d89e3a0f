"""The operator page, in Chromium, on the demo. With SORTLINE_SHOTS set, each step is saved there as pictures."""

import os
import re
import signal
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import expect

from rigs.line import TOKEN, line_toml, wait_for
from rigs.pictures import ELEVENTH, board_picture, fed
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.tiles import TYPES, Shape
from sortline_service.words import catalogue

NAME = "<script>alert(1)</script>磁瓦"
SCREENS = [(1920, 1080), (390, 844), (1024, 768)]


class User:
    """Finds things as a person does, by their words in the chosen language."""

    def __init__(self, chromium, language):
        self.page = chromium.new_page(locale={"en": "en-GB", "zh": "zh-CN"}[language], reduced_motion="reduce")
        self.requests, self.errors, self._language = [], [], language
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: self.errors.append(dialog.message))

    def t(self, key, **facts):
        return catalogue(self._language)[key].format(**facts)

    def find(self, within):
        return self.page.locator(within)

    def press(self, key, within="body"):
        self.find(within).get_by_role("button", name=self.t(key), exact=True).first.click()

    def field(self, key, within="body"):
        return self.find(within).locator(f"label:has(> span:text-is('{self.t(key)}')) > :is(input, select)").first

    def go(self, view):
        self.find("nav").get_by_role("link", name=self.t(f"view.{view}")).click()

    def sees(self, within, key, **facts):
        expect(self.find(within)).to_contain_text(self.t(key, **facts))

    def confirm(self, key):
        self.press(key, "dialog >> nth=-1")
        expect(self.find("dialog")).to_have_count(0)

    def sign_in(self, name, secret):
        self.field("people.name", "dialog >> nth=-1").fill(name)
        self.field("people.secret").fill(secret)
        self.page.keyboard.press("Enter")

    def look(self, step):
        """Nothing may stick out of any screen, or lack its words."""
        tables = "|".join({key.split(".")[0] for key in catalogue("en")})
        assert not re.findall(rf"\b(?:{tables})\.[a-z_]+|undefined|null|NaN|false", self.find("body").inner_text())
        for width, height in SCREENS:
            self.page.set_viewport_size({"width": width, "height": height})
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, step
            if folder := os.environ.get("SORTLINE_SHOTS"):
                self.page.wait_for_timeout(400)
                self.page.evaluate("scrollTo(0, 0)")
                path = Path(folder, f"{step}-{self._language}-{width}.png")
                self.page.screenshot(path=path, full_page=not self.find("dialog").count())


def commission(user, daemon, model, picture):
    user.go("setup")
    user.sees("#gates", "setup.stop_to_test")
    user.press("order.stop")
    user.sees("#state", "state.stopped")
    user.sees("#live", "focus.sharp")
    user.sees("#live", "exposure.good")
    user.sees("#lamps", "setup.clear")
    user.field("setup.switch_place").select_option("x_px")
    frame = user.find("#live .frame")
    frame.click(position={"x": 0.68 * frame.bounding_box()["width"], "y": 50})
    expect(user.field("key.x_px")).to_have_value(re.compile("43[3-7]"))
    user.field("key.longest_part_mm").fill("5")
    user.press("setup.save")
    expect(user.find("#save-bar")).to_contain_text("longest_part_mm")
    user.field("key.longest_part_mm").fill("140")
    user.field("key.distance_mm").fill("1002")
    user.look("setup")
    user.press("setup.save")
    user.sees("#save-bar", "word.saved")
    expect(user.find("#capacity")).to_contain_text("143 mm")
    user.press("word.close", "#save-bar")
    wait_for(lambda: daemon.api.post("/api/v1/gates/1/test-fire").is_success)  # once the belt has run empty
    user.press("setup.test_fire")
    user.look("test-fire")
    user.confirm("setup.fire")
    user.sees("#gates", "setup.fired")
    user.press("setup.trigger_now")
    expect(user.find("#lamps [role=status]")).to_contain_text("→")
    user.field("setup.time_zone").select_option("Asia/Shanghai")
    user.press("setup.save_shifts")
    user.sees("#shifts", "word.saved")

    user.go("recipes")
    user.find("#models input").set_input_files({"name": "a.sortline", "mimeType": "", "buffer": b"no model"})
    user.sees("#models", "problem.bad_model", cause="")
    user.find("#models input").set_input_files(model)
    user.press("recipes.use", f"#models li:has-text('{NAME}')")
    user.field("column.name").fill("B 线")
    user.find("dialog").get_by_label(NAME).select_option("1")
    user.look("recipe-editor")
    user.confirm("word.save")
    user.find("#try input").set_input_files({"name": "h.png", "mimeType": "image/png", "buffer": picture})
    user.sees("#try", "word.gate", gate=8)
    user.look("recipes")

    user.go("people")
    user.press("people.add")
    user.field("people.name").fill("早班")
    user.field("people.password").fill("12345678")
    user.confirm("word.save")
    user.sees("main", "role.operator")
    user.look("people")
    user.find("#account").click()
    user.sees("main", "problem.role", cause=user.t("role.engineer"))


def work_a_shift(user, daemon):
    user.go("run")
    user.press("order.start")
    user.sign_in("早班", "wrong")
    user.sees("dialog", "problem.wrong_password")
    user.look("sign-in")
    user.sign_in("早班", "12345678")
    user.sees("#state", "state.running")
    user.press("run.new_lot")
    user.field("run.lot_name").fill("=1+1")
    user.find("#orders button").nth(1).click(trial=True)  # Stop is within reach
    user.confirm("run.begin_lot")
    user.sees("#totals", "run.lot", name="=1+1")
    wait_for(lambda: daemon.status()["lot"]["counts"]["sorted"] >= 10)
    for part in ("#camera .box", "#belt .rider", "#bins img"):
        expect(user.find(part).first).to_be_visible()
    user.look("run")

    user.go("recipes")
    user.press("recipes.switch", "#recipe-list li:has-text('B 线')")
    user.sees("dialog", "recipes.same")
    expect(user.find("dialog .warning")).to_contain_text(f"A → {NAME}, A")
    user.look("switch")
    user.confirm("recipes.switch_now")
    user.go("run")
    expect(user.find("#bins li").first).to_contain_text(NAME)
    user.go("recipes")
    user.press("recipes.roll_back")
    user.confirm("recipes.switch_now")
    user.sees("#state", "state.running")

    user.go("run")
    daemon.line_process().kill()
    expect(user.find("#alarms")).to_contain_text(user.t("alarm.interrupted", cause="|").split("|")[0])
    user.sees("#state", "state.stopped")
    user.look("alarm")
    user.press("alarms.acknowledge", "#alarms .active")
    user.sees("#alarms", "alarms.acknowledged")
    user.press("alarms.acknowledge", "#alarms .cleared")
    user.press("order.start")
    expect(user.find("#alarms")).to_be_empty()
    user.press("run.end_lot")
    user.confirm("run.end_lot")


def review(user):
    user.go("parts")
    user.find("tbody tr").first.wait_for()
    user.look("parts")
    user.field("column.reason").select_option("software_trigger")
    expect(user.find("tbody tr")).to_have_count(1)
    user.find("tbody tr").click()
    user.sees("dialog .timeline", "parts.decided_ms")
    expect(user.find("dialog .box").first).to_be_visible()
    expect(user.find("dialog .facts")).to_contain_text("tiles ")
    user.look("part")
    user.confirm("word.close")
    user.field("column.until").fill("2020-01-01T08:00")
    user.sees("main", "parts.none")

    user.go("reports")
    user.sees("#downtime_s", "downtime.fault")
    user.look("reports")
    user.field("reports.by").select_option("lot")
    expect(user.find("tbody tr")).to_contain_text("=1+1")
    with user.page.expect_download() as download:
        user.find("main").get_by_role("link", name=user.t("word.csv")).click()
    assert download.value.path().read_text("utf-8-sig").startswith(user.t("column.lot"))

    user.go("log")
    user.press("word.sign_in", "main")
    user.sign_in("", TOKEN)
    for action in ("change_setup", "test_fire", "change_shifts", "activate_recipe", "acknowledge", "end_lot"):
        user.sees("#change-log", f"action.{action}")
    user.look("log")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_an_engineer_commissions_the_line_and_an_operator_works_a_shift(
    language, chromium, serve, renamed_model, tile_picture, tmp_path, monkeypatch
):
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened')
    (tmp_path / "browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser"))
    daemon, user = serve(None, options=["--rate", "240"]), User(chromium, language)
    wait_for(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text() == f"{daemon.link}\n")
    user.page.goto(f"{daemon.url}/docs")
    expect(user.page.get_by_text("/api/v1/line/start").first).to_be_visible()
    user.page.goto(daemon.link)
    user.sees("#account", "word.sign_out")
    assert daemon.api.post("/api/v1/auth/login", json={"token": daemon.link.split("=")[1]}).status_code == 401

    commission(user, daemon, renamed_model(B=NAME), cv2.imencode(".png", tile_picture(H=100))[1].tobytes())
    work_a_shift(user, daemon)
    review(user)

    user.go("run")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        user.sees("#top", "alarms.lost")
        user.look("lost")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    user.sees("#state", "state.running")
    user.find("#language").click()
    expect(user.find("#state")).to_have_text(catalogue("zh" if language == "en" else "en")["state.running"])
    assert user.errors == []
    assert all(url.startswith((daemon.url, "data:")) for url in user.requests)


def test_an_operator_teaches_a_type_and_an_engineer_calibrates(chromium, serve, board, frames, tmp_path):
    camera, user = frames(), User(chromium, os.environ.get("SORTLINE_LANGUAGE", "zh"))
    pictures = [board_picture(3), *fed(Shape(27, 20, 14), 4), *fed(ELEVENTH, 30), *fed(Shape(52, 30, 24), 1)]
    for number, picture in enumerate([*pictures, *fed(TYPES["C"], 1), *fed(ELEVENTH, 1, seed=1)]):
        write_picture(tmp_path / "frames" / f"{number:03}.png", picture)
    daemon = serve(line_toml(board, camera, "CD", controller="deadline_ms = 5000"))
    user.page.goto(f"{daemon.url}/#key={TOKEN}")
    user.go("setup")
    expect(user.find("#live img")).to_be_visible()
    user.field("setup.square_mm").fill("8")
    user.press("setup.calibrate")
    expect(user.find("#calibration")).to_contain_text("0.250")
    user.find("#calibration summary").click()
    user.press("setup.commission")
    user.sees("#commissioning", "setup.pictures_missing", count=24)
    user.look("calibration")

    user.press("order.start")
    user.sees("#state", "state.running")
    assert [board.trigger()[1] for _ in range(5)] == [0] * 5
    wait_for(lambda: len(daemon.parts()) == 5)
    user.go("teach")
    user.field("teach.name").fill(NAME)
    user.press("teach.begin")
    user.sees("#feeding", "teach.feed", type=NAME)
    assert [board.trigger()[1] for _ in range(32)] == [0] * 31 + [1]
    expect(user.find("#feeding [role=status]")).to_have_text("31")
    user.press("teach.refresh")
    expect(user.find("#inbox .items > li").nth(2)).to_be_visible()
    user.look("feeding")
    user.press("teach.learn")
    user.sees("#verdict", "teach.passed")
    user.sees("dialog", "stray.odd")
    user.find("dialog .fed button").last.click()
    user.sees("dialog", "teach.dropped")
    user.field("column.gate", "dialog").select_option("2")
    expect(user.find("dialog button.primary")).to_be_enabled()
    user.look("verdict")
    user.press("teach.save", "dialog")
    user.sees("dialog", "recipes.now_sorted")
    user.confirm("recipes.switch_now")
    assert board.trigger()[1] == 2

    groups = len(daemon.ask("GET", "inbox"))
    expect(user.find("#inbox .items > li")).to_have_count(groups)
    user.find("#inbox select").first.select_option("J")
    expect(user.find("#inbox .items > li")).to_have_count(groups - 1)
    user.go("parts")
    user.find("tbody tr").first.click()
    expect(user.find("dialog")).to_contain_text(re.compile(r"4[34]\.\d . 3[23]\.\d mm"))
    assert user.errors == []
