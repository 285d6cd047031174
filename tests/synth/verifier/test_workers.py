import asyncio
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.maths.answers.pool import Outcome, Pool
from corrigo.synth.tasks.task import VerifySettings
from corrigo.synth.verifier import Verifier

# Neither is a tower, so both get past the check on size.
SLOW = r"(7^{999999})^{999} + 1"
HUGE = r"(2^{999999})^{9999} + 1"
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or needs its limits")


def test_an_overrun_is_undecided_journaled_and_costs_only_its_worker(tmp_path, monkeypatch):
    settings, journal = VerifySettings(seconds=0.3, workers=1), Journal(open_store(tmp_path))
    with closing(Verifier("math", settings, journal)) as verifier:
        assert verifier.equal("3", SLOW) is None
        assert verifier.equal("3", r"\sqrt{9}") is True
    journal.close()

    monkeypatch.setattr(Pool, "compare", lambda *_: Outcome(False, False, 0.0))
    assert Verifier("math", settings, journal).equal("3", SLOW) is None
    assert Verifier("math", VerifySettings(seconds=9), journal).equal("3", SLOW) is False


@linux
def test_the_memory_cap_stops_a_comparison_long_before_the_deadline():
    with closing(Pool("", VerifySettings(seconds=10_000, memory_mb=64), None)) as pool:
        assert pool.compare("3", HUGE).overran


def test_threads_and_coroutines_each_get_their_own_verdict(verifier):
    def judge(n):
        return verifier.check("3", rf"\boxed{{\sqrt{{{n}}}}}").verdict

    async def gather():
        return await asyncio.gather(*(verifier.aequal("4", rf"\sqrt{{{n}}}") for n in range(20)))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(judge, range(12))) == ["wrong"] * 9 + ["correct", "wrong", "wrong"]
    assert asyncio.run(gather()) == [n == 16 for n in range(20)]


def test_a_worker_killed_from_outside_does_not_change_a_verdict(verifier):
    assert verifier.equal("5", r"\sqrt{25}")
    verifier.kind._algebra._idle[-1].process.kill()
    assert verifier.equal("6", r"\sqrt{36}")


def test_a_pickled_verifier_still_judges(verifier):
    assert pickle.loads(pickle.dumps(verifier)).check("2", "#### 2").verdict == "correct"


SCRIPT = f"""
import os, sys, threading, time
from corrigo.synth.verifier import Verifier
from corrigo.synth.tasks.task import VerifySettings

verifier = Verifier(settings=VerifySettings(seconds=600))
assert verifier.check("1,000", r"\\boxed{{1000 \\text{{ cm}}}}").by == "exact"
assert "sympy" not in sys.modules and not verifier.kind._algebra._idle
os.chdir("project")
sys.path.insert(0, "")
os.environ["PYTHONPATH"] = "."
assert verifier.equal("2", r"\\sqrt{{4}}")
worker = verifier.kind._algebra._idle[0].process.pid
threading.Thread(target=verifier.equal, args=("3", r"{SLOW}")).start()
time.sleep(0.3)
print(worker, flush=True)
"""


@linux
def test_a_bare_script_among_shadowing_modules_works_and_its_kill_ends_the_worker(tmp_path):
    (tmp_path / "project").mkdir()
    for name in ("random", "train", "json", "sympy"):
        (tmp_path / "project" / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
    for _ in range(300):
        if not _running(worker):
            return
        time.sleep(0.1)
    os.kill(worker, signal.SIGKILL)
    pytest.fail("the worker outlived its parent")


def _running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
