"""A build's summary, as an artifact of its flow run."""

import re
from collections.abc import Iterable, Sequence

from httpx import HTTPError
from prefect.artifacts import create_markdown_artifact
from prefect.logging import get_run_logger

from corrigo.flows.connection import is_watched
from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.stages.diagnosing.coverage import trust_in
from corrigo.pipelines.stages.verify import answers_in_thought
from corrigo.storage.ids import digest


def publish_summary(outcome: Outcome) -> None:
    if not is_watched():
        return
    logger, news, store = get_run_logger(), outcome.news, outcome.store
    logger.info("%s in %s", news, store)
    try:
        # Under one key, a corpus's summaries form a history.
        key = f"corrigo-summary-{digest(str(store))[:8]}"
        create_markdown_artifact(summary_markdown(outcome), key=key, description=news)
    except HTTPError as error:
        logger.warning("The summary could not be stored (%s). The build is unharmed.", error)


def summary_markdown(outcome: Outcome) -> str:
    funnel, failed, cause = outcome.counts
    usage = outcome.usage
    spent = [
        ("model calls", f"{usage['calls']:,}"),
        ("calls reused from the journal", f"{usage['reused_calls']:,}"),
        ("prompt tokens", f"{usage['prompt_tokens']:,}"),
        ("generated tokens", f"{usage['completion_tokens']:,}"),
        ("cost", f"{usage['cost']:,.4f}" if usage["cost"] else "none"),
    ]
    parts = [f"## {outcome.news}", _text(outcome.store)]
    if outcome.stopped:
        parts.append(f"**Stopped early:** {_text(outcome.stopped)}")
    if failed:
        parts.append(f"**{failed:,} requests failed.** The commonest cause: {_text(cause)}")
    if unsaid := answers_in_thought(outcome.store, outcome.manifest):
        parts.append(unsaid)
    if trust := trust_in(outcome.store, outcome.manifest):
        parts.append(trust)
    if outcome.findings:
        rows = ((f.check, "passed" if f.passed else "FAILED", f.detail) for f in outcome.findings)
        parts.append(_table(("Check", "Result", "Detail"), rows))
    parts.append(_table(("Funnel", "Rows"), ((step, f"{n:,}") for step, n in funnel.items())))
    return "\n\n".join([*parts, _table(("This run", "Used"), spent)])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """A check's SQL or a server's message must not become a link, an image or a column."""
    return re.sub(r"[\\`*_\[\]<>|&!~#:@]", r"\\\g<0>", " ".join(str(value).split()))
