"""Serve the scheduled build as a Prefect deployment, from this process."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from corrigo.flows.connection import check_reachable, without_password
from corrigo.flows.scheduled import scheduled_build
from corrigo.flows.temporary_server import scheduling_server
from corrigo.storage.errors import UserError

# Queued instead, runs that came due during a long one would pile up, and have nothing to add.
_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def serve_schedule(
    name: str, cron: str, timezone: str, parameters: Mapping[str, Any], say: Callable[[str], None]
) -> None:
    """Returns on Ctrl-C or SIGTERM, with the schedule paused."""
    _check(name, cron, timezone)
    with _server(name, say):
        say(f"Serving `{scheduled_build.name}/{name}` at `{cron}` ({timezone}). Ctrl-C stops it.")
        scheduled_build.serve(
            name=name,
            schedule=Cron(cron, timezone=timezone),
            paused=False,
            parameters=dict(parameters),
            global_limit=_ONE_AT_A_TIME,
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _check(name: str, cron: str, timezone: str) -> None:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise UserError(f"--name {name}: use letters, digits, `_` and `-`.")
    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValidationError as error:
        if error.errors()[0]["loc"][0] == "timezone":
            raise UserError(
                f"--timezone {timezone}: give a name such as UTC or Europe/Paris."
            ) from None
        raise UserError(
            f"--cron `{cron}`: give minute, hour, day, month and weekday in quotes, such as "
            "'0 2 * * *' for 02:00 each night."
        ) from None


@contextmanager
def _server(name: str, say: Callable[[str], None]) -> Iterator[None]:
    settings = get_current_settings()
    if settings.api.url:
        check_reachable(settings.api.url)
        say(f"Prefect's UI: {without_password(settings.ui_url or settings.api.url)}")
        yield
        return
    say("No Prefect server is configured. Starting one on this machine...")
    with (
        scheduling_server(settings.home / "corrigo" / name, say) as url,
        temporary_settings({PREFECT_API_URL: url}),
    ):
        say(f"Prefect's UI: {url.removesuffix('/api')}")
        yield
