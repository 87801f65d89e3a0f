"""Nothing leaves the PC. In a network namespace with only loopback, the kernel counts each try to reach further."""

import os
import re
import subprocess

import pytest

from rigs.line import COMMAND


@pytest.fixture
def tries(program, tmp_path):
    sealed = [program("unshare", "util-linux"), "--map-root-user", "--net"]
    if subprocess.run([*sealed, "true"]).returncode:
        pytest.skip("needs user namespaces: sysctl kernel.unprivileged_userns_clone=1")
    script = f'{program("ip", "iproute2")} link set lo up && "$@" >&2 && cat /proc/net/snmp*'

    def run(*command):
        # Without CI and PYTEST_*, under which the libraries' telemetry sleeps, and without a proxy.
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "OMP_WAIT_POLICY": "PASSIVE"}
        done = subprocess.run([*sealed, "sh", "-c", script, "sh", *command], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        text = done.stdout.decode()
        names, values = (line.split() for line in re.findall(r"^Ip: .*", text, re.MULTILINE))
        udp_names, udp_values = (line.split() for line in re.findall(r"^Udp: .*", text, re.MULTILINE))
        counts = dict(zip(names + udp_names, values + udp_values, strict=True))
        # A name server on loopback would pass a question on.
        return sum(map(int, [counts["OutNoRoutes"], counts["NoPorts"], *re.findall(r"Ip6OutNoRoutes\s+(\d+)", text)]))

    return run


def test_a_try_is_counted(tries):
    nowhere = "import socket; socket.socket().connect_ex(('192.0.2.1', 9))"  # an address that is kept for examples
    assert tries(COMMAND[0], "-c", nowhere) > 0


def test_the_daemon_stays_on_loopback(tries):
    assert tries(*COMMAND, "demo", "--parts", "10", "--rate", "600") == 0


def test_training_and_export_stay_on_loopback(tries, tiles, tmp_path):
    options = ["--start", "bundled", "--epochs", "0.1", "--size", "128"]
    assert tries(*COMMAND, "train", tiles, "--out", tmp_path / "a.sortline", *options) == 0
    assert (tmp_path / "a.html").exists()
    assert not (tmp_path / "intel").exists()
