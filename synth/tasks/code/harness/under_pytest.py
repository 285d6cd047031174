"""Tests that need pytest itself: fixtures, parameters, classes. Their text is never in a file."""

import functools
import inspect
import os
from typing import Any


def run(session: Any) -> None:
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    import pytest

    class Held(pytest.Module):
        def _getobj(self) -> Any:
            return session.module

    class Plugin:
        error: BaseException | None = None
        skipped = False

        def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
            return Held.from_parent(parent, path=module_path)

        def pytest_runtest_protocol(self, item: Any) -> None:
            self.error, self.skipped = None, False
            session.start(_name(item))

        def pytest_itemcollected(self, item: Any) -> None:
            # Without a plugin, pytest does not run these. unittest runs its own.
            if type(item) is pytest.Function and inspect.iscoroutinefunction(test := item.obj):
                import asyncio

                item.obj = functools.wraps(test)(lambda **given: asyncio.run(test(**given)))

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            self.error = self.error or call.excinfo.value
            if call.when == "collect":
                session.finish(None, self.error)

        def pytest_runtest_logreport(self, report: Any) -> None:
            self.skipped |= report.skipped
            if report.failed and hasattr(report, "context"):  # One of a test's subtests.
                self.error = self.error or AssertionError()

        @pytest.hookimpl(wrapper=True, specname="pytest_runtest_protocol")
        def pytest_finishing(self, item: Any) -> Any:
            result = yield
            if self.error or session.link.gone or not self.skipped:
                session.finish(_name(item), self.error)
            return result

    try:
        session.execute(session.job["pytest"])
    except BaseException as error:
        session.finish(None, error)
        return
    session.module.__file__ = "/harness/test_solution.py"
    options = ["--noconftest", "--assert=plain", "--tb=no", "--capture=sys", "-c", os.devnull]
    options += ["-p", "no:cacheprovider", "--rootdir", "/harness"]
    if pytest.main([*options, session.module.__file__], plugins=[Plugin()]):
        session.tell("unfinished")


def _name(item: Any) -> str:
    return str(item.nodeid).partition("[")[0].partition("::")[2]
