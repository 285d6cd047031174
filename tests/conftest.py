import gc
import sys

import pytest
from hypothesis import settings

# Before any test imports torch: it tunes how torch's threads wait on shared cores.
import corrigo.synth.engines.local  # noqa: F401

# Python would take a module that a test rewrites within the second for its old bytecode.
sys.dont_write_bytecode = True
# As the command line does. The libraries hold millions of objects for the collector to walk.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unknown_servers():
    """A scripted server can be given the port of an earlier test's."""
    if outages := sys.modules.get("corrigo.synth.engines.server.outages"):
        outages._MEMORIES.clear()


@pytest.fixture
def builder(tmp_path, monkeypatch):
    from tests.support.building import Builder

    return Builder(tmp_path, monkeypatch)
