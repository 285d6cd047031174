"""The sandbox holds. It is tried only on a file and a server that the test itself makes."""

import socket

import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.tasks.trace import STOPPED, is_failure
from corrigo.synth.tools.sandbox import bubblewrap as sandbox
from corrigo.synth.tools.sandbox.cells import run_cells
from corrigo.synth.tools.settings import ToolSettings
from tests.support.tooling import needs_sandbox

SETTINGS = ToolSettings(seconds=5, memory_mb=256)


async def run(*cells, **settings):
    return await run_cells(cells, SETTINGS.model_copy(update=settings))


@needs_sandbox
async def test_cells_run_as_in_a_notebook():
    assert await run("a = 6\nprint('not again')", "print(a)\na * 7") == "6\n42\n"
    assert await run("a = 6\nundefined\na = 7", "a") == "6\n"


@needs_sandbox
async def test_installed_packages_can_be_imported_and_earlier_draws_repeat():
    draw = "import mpmath, random\nx = random.random()"
    assert float(await run(f"{draw}\nx")) == float(await run(draw, "x"))


@needs_sandbox
async def test_a_traceback_shows_the_cell_and_nothing_of_the_host():
    text = await run("import json\njson.loads('')")
    assert text.startswith('Traceback (most recent call last):\n  File "<cell>", line 2\n')
    assert is_failure(text) and "decoder.py" not in text


@needs_sandbox
@pytest.mark.parametrize(
    ("code", "seconds", "fault"),
    [
        ("while True: pass", 0.2, "TimeoutError"),
        ("import time; time.sleep(60)", 0.1, "TimeoutError"),
        ("while True: print('x' * 1000)", 5, "printed too much"),
        (
            "import threading, time\nthreading.stack_size(1 << 16)\n"
            "for _ in range(80): threading.Thread(target=time.sleep, args=(60,)).start()\n"
            "time.sleep(60)",
            5,
            "threads",
        ),
    ],
)
async def test_what_runs_away_is_stopped(code, seconds, fault):
    text = await run(code, seconds=seconds)
    assert is_failure(text) and text.endswith(STOPPED) and fault in text.splitlines()[-1]


@needs_sandbox
@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("bytearray(512 << 20)", "MemoryError"),
        ("import os; os.fork()", "PermissionError"),
        ("open('big', 'wb').write(bytes(80 << 20))", "OSError"),
    ],
)
async def test_memory_processes_and_disk_are_bounded(code, error):
    assert (await run(code)).splitlines()[-1].startswith(error)


@needs_sandbox
async def test_the_users_files_and_environment_are_out_of_sight(tmp_path, monkeypatch):
    file = tmp_path / "private.txt"
    file.write_text("the test's own words")
    monkeypatch.setenv("CORRIGO_TEST_WORD", "plum")
    assert "FileNotFoundError" in await run(f"print(open({str(file)!r}).read())")
    assert await run("import os; 'CORRIGO_TEST_WORD' in os.environ") == "False\n"


@needs_sandbox
async def test_a_server_on_loopback_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as server:
        text = await run(f"import socket; socket.create_connection({server.getsockname()!r}, 1)")
        assert "PermissionError" in text
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_with_no_sandbox_code_runs_only_if_the_recipe_says_so(monkeypatch):
    monkeypatch.setattr(sandbox, "obstacle", lambda: "bubblewrap is not installed")
    with pytest.raises(UserError, match=r"not installed.*allow_unsandboxed: true"):
        await run("6 * 7")
    assert await run("6 * 7", allow_unsandboxed=True) == "42\n"
