import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from rigs.line import TOKEN, line_toml, wait_for

RULES = Path(__file__).parents[2] / "docker" / "alerts.yml"


def test_promtool_accepts_the_metrics_and_the_rules(serve, board, frames, program, renamed_model):
    promtool, name = program("promtool", "prometheus"), '磁"瓦\\'
    toml = line_toml(board, frames({"H": 80}, {}), [name], model=renamed_model(H=name), controller="deadline_ms = 5000")
    daemon = serve(toml.replace("port = 0", "port = 0\nhost = '0.0.0.0'")).start()
    for _ in range(5):
        board.trigger()
    daemon.parts()
    board.unplug()
    wait_for(lambda: "controller" in daemon.alarms())
    assert daemon.client().get("/metrics").status_code == 401
    text = daemon.client(TOKEN).get("/metrics").text
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    values = {(sample.name.removeprefix("sortline_"), *sample.labels.values()): sample.value for sample in samples}
    expected = {
        ("triggers_total",): 5,
        ("sorted_total", "1", name): 3,
        ("unsorted_total", "no_part"): 2,
        ("parts_total", "lost"): 0,
        ("stage_seconds_count", "detection"): 5,
        ("state", "running"): 1,
        ("alarm", "controller"): 1,
        ("device_up", "controller"): 0,
        ("device_up", "camera"): 1,
    }
    assert {key: values[key] for key in expected} == expected
    subprocess.run([promtool, "check", "rules", RULES], check=True)
    subprocess.run([promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)
    assert set(re.findall(r"sortline_(\w+)", RULES.read_text())) <= {key[0] for key in values}
