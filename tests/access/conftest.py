from contextlib import ExitStack, closing

import pytest

from tests.access.rigs import Receiver


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver
