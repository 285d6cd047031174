"""Start a flow. Where no Prefect server would show its runs, its steps are simply called.

Importing Prefect and starting a server take longer than a small build, so this imports neither.
"""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from corrigo.pipelines.build import Build
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.run import run_stages
from corrigo.pipelines.stages.commit import Outcome

_T = TypeVar("_T")
Step = Callable[[str, Callable[[], Any]], Any]
# The variables, and the table of pyproject.toml, through which Prefect can come by an address.
_LEADS = re.compile(r"(?im)prefect_(api_url|profile|\w*plugins)|tool\W+prefect|^\s*prefect\s*[.=]")


def launch_build(build: Build) -> Outcome:
    # Ray's workers run their shards as Prefect tasks, which need a server of some kind.
    if build.recipe.runner == "ray" or server_is_configured():
        from corrigo.flows.build import run_as_flow

        return run_as_flow(build)
    with _unwinding_on_sigterm():
        return run_stages(build)


def launch(name: str, work: Callable[[Progress, Step], _T], progress: Progress) -> _T:
    """Run `work` as the flow of that name. It is given where to report, and what runs a subflow."""
    if not server_is_configured():
        with _unwinding_on_sigterm():
            return work(progress, lambda _, step: step())
    from corrigo.flows.connection import prefect_server
    from corrigo.flows.progress import FlowProgress
    from corrigo.flows.subflows import as_flow

    shown = progress if isinstance(progress, FlowProgress) else FlowProgress(progress)
    with prefect_server():
        return as_flow(name, lambda: work(shown, as_flow))


def server_is_configured() -> bool:
    if "prefect" not in sys.modules and not _has_prefect_settings():
        return False
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _has_prefect_settings() -> bool:
    """Whether any place that Prefect reads could name a server. What it says is left to Prefect."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    shared = (Path(name) for name in (".env", "pyproject.toml") if os.path.isfile(name))
    return (
        any(_LEADS.match(name) for name, value in os.environ.items() if value)
        or any(map(os.path.isfile, (home / "profiles.toml", Path("prefect.toml"))))
        or any(_LEADS.search(file.read_text(errors="replace")) for file in shared)
    )


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """As in a flow, exit by an error, so that a build stops its servers and closes its accounts."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
