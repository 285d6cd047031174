"""The shell's sandbox holds. Each flood here ends by itself, should its limit fail."""

import socket

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.folders import LINK, PROGRAM, File, as_files, from_json, to_json
from corrigo.synth.tools.sandbox import shell
from corrigo.synth.tools.settings import ToolSettings
from tests.support.tooling import needs_sandbox

pytestmark = needs_sandbox
SETTINGS = ToolSettings(seconds=5, memory_mb=256)


def run(command, files=None, seconds=5, **options):
    settings = SETTINGS.model_copy(update={"seconds": seconds})
    return shell.run_shell(command, files or {}, settings, **options)


def test_a_command_changes_a_copy_of_the_files():
    files = {"in/a.txt": "b\na\n", "gone": b"\xff\0"}
    done = run(
        "mkdir out; sort <(cat in/a.txt) | awk '{print $1}' >out/é; rm gone; exit 3", files=files
    )
    assert (done.status, done.fault, done.errors) == (3, None, "")
    assert done.files == as_files({"in/a.txt": "b\na\n", "out/é": "a\nb\n"})


def test_input_goes_in_and_the_two_outputs_come_apart_or_merged():
    command = "python3 -c 'print(int(input()) * 7)'; echo no >&2"
    done = run(command, stdin="6\n")
    assert (done.output, done.errors) == ("42\n", "no\n")
    assert run(command, stdin="6\n", merge=True).output == "42\nno\n"


def test_links_modes_and_odd_names_are_laid_out_again_as_they_were_left():
    made = run(
        "mkdir -p shut/empty; echo 'echo hi' >go; chmod 755 go; ln -s /no/where out; mkfifo pipe\n"
        r"printf '\0\377' >shut/$'a\nb\377'; chmod 0 shut/a* shut; chmod 0 ."
    ).files
    assert made["go"].mode == PROGRAM and made["out"] == File(b"/no/where", LINK)
    assert made["shut/a\nb\udcff"].data == b"\0\xff" and "pipe" not in made
    again = run("./go", from_json(to_json(made)))
    assert (again.output, again.files) == ("hi\n", made)


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", "", "file/a", "x" * 300])
def test_a_path_must_stay_inside_the_folder(name):
    with pytest.raises(ValueError, match="the path"):
        as_files({"file": "", name: ""})


def test_the_kernel_refuses_processes_past_the_limit():
    program = """
import os, time
for made in range(1, 100):
    if not os.fork():
        time.sleep(5)
        os._exit(0)
    print(made)
"""
    done = shell.run_shell("exec python3 -u flood.py", {"flood.py": program}, ToolSettings())
    assert 50 < int(done.output.split()[-1]) < shell.MAX_PROCESSES
    limit = run("ulimit -u; id -u; grep CapEff /proc/self/status").output.split()
    assert limit == [str(shell.MAX_PROCESSES), "65534", "CapEff:", "0" * 16]


HOG = "python3 -c 'import time; a = b\"x\" * (100 << 20); time.sleep(5)'"


@pytest.mark.parametrize(
    ("command", "seconds", "fault"),
    [
        ("for i in {1..100}; do sleep 5 & done; wait", 5, "processes"),
        ("for i in 1 2 3; do timeout 5 sha1sum /dev/zero & done; wait", 0.2, "TimeoutError"),
        ("sleep 20", 0.1, "TimeoutError"),
        (f"for i in 1 2 3; do {HOG} & done; wait", 5, "MemoryError"),
        ("yes | head -c 8M", 5, "printed too much"),
        ("head -c 80M /dev/zero >big", 5, "left over 16 MB"),
        ("truncate -s 10M a b c", 5, "left over 16 MB"),
        ("touch {1..5000}", 5, "4096 files"),
    ],
)
def test_what_runs_away_is_stopped_and_changes_nothing(command, seconds, fault):
    done = run(f"rm kept; {command}", {"kept": "so"}, seconds)
    assert fault in done.fault and done.status is None and done.files == {"kept": File(b"so")}


@pytest.mark.parametrize("folder", ["/tmp", "."])
def test_the_disk_fills_at_its_limit(folder):
    done = run(f"cd {folder}; for f in a b; do head -c 40M /dev/zero >$f; done; rm a b")
    assert "No space left on device" in done.errors


def test_nothing_outlives_the_command_and_it_cannot_end_or_speak_for_its_supervisor():
    done = run("(sleep 3; touch late) & kill -9 1; kill -INT 1; echo forged >/proc/1/fd/1; echo so")
    assert (done.output, done.files) == ("so\n", {}) and "Permission denied" in done.errors


def test_the_users_files_and_environment_are_out_of_sight(tmp_path, monkeypatch):
    (file := tmp_path / "private.txt").write_text("the test's own words")
    monkeypatch.setenv("CORRIGO_TEST_WORD", "plum")
    done = run(f"ln -s {file} link; cat link {file}; echo changed >link; env", merge=True)
    assert "own words" not in done.output and "plum" not in done.output
    assert done.files["link"].is_link and file.read_text() == "the test's own words"


def test_a_read_only_folder_cannot_be_changed():
    command = "chmod 777 /given/a; echo no >/given/a; rm /given/a; touch /new; cat /given/a"
    done = run(command, read_only={"/given": {"a": "yes"}})
    assert done.output == "yes" and done.errors.count("\n") == 4


def test_a_server_on_loopback_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert run(f"echo hi >/dev/tcp/127.0.0.1/{server.getsockname()[1]}").status == 1
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_no_shell_runs_without_a_sandbox(monkeypatch):
    monkeypatch.setattr(shell, "obstacle", lambda: "bubblewrap is not installed")
    with pytest.raises(UserError, match="need a sandbox, and bubblewrap is not installed"):
        shell.require_shell()
