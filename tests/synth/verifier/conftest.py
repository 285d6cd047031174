from contextlib import closing

import pytest

from corrigo.synth.verifier import Verifier


@pytest.fixture(scope="session")
def verifier():
    with closing(Verifier()) as shared:
        yield shared
