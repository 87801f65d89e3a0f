from contextlib import ExitStack, closing

import pytest

from rigs.peers import Broker, Plc


@pytest.fixture
def plc(program):
    return Plc(program("mbpoll", "mbpoll"))


@pytest.fixture
def broker(program, tmp_path):
    programs = program("mosquitto", "mosquitto"), program("mosquitto_sub", "mosquitto-clients")
    with ExitStack() as stack:
        yield lambda *settings: stack.enter_context(closing(Broker(programs, tmp_path, *settings)))
