"""CLEANER on a live rollout: show the error, sample a retry, and go on as if it came first."""

from collections.abc import Sequence
from dataclasses import replace

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.engines.protocol import Request
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.trace import HAS_FAILED_CALL, Exchange, exchanges_of, reply
from corrigo.synth.tools.calls import FENCE
from corrigo.synth.tools.rollback.splicing import RETRIES, Splice, evidence_of, segments_of, splice
from corrigo.synth.tools.rollback.state import Entangled


# An imported trace was made with another harness's prompt and spelling of calls.
@method(
    Family.ROLLBACK,
    needs="tools",
    takes=f"{HAS_FAILED_CALL} AND attempt.source IS NULL",
    asks={"policy": ["correct_tool_retry"]},
)
async def retry_call(kit: Kit, case: Case, retry: int) -> Outcome:
    request = replace(
        kit.request("", purpose="correct_call", sample=retry),
        messages=chat(case.attempt.prompt, case.attempt.system),
    )
    rollout = Rollout(kit, request, case.problem)
    trace = exchanges_of(case.attempt.turns or ())
    del trace[next(index for index, exchange in enumerate(trace) if exchange.failed) + 1 :]
    splices: dict[int, Splice] = {}
    while trace[-1].replies:
        if trace[-1].failed:
            mended = await _mend(kit, case, request, trace[:-1], trace[-1])
            if mended is None:
                return Rejected("retries", f"none of {RETRIES} retries gave a call that runs")
            splices[len(trace) - 1], trace[-1] = mended
        trace.append(await rollout.step(trace))
    return Proposal(
        segments_of(trace, splices), truncated=rollout.truncated, evidence=evidence_of(splices)
    )


async def _mend(
    kit: Kit, case: Case, request: Request, before: Sequence[Exchange], failed: Exchange
) -> tuple[Splice, Exchange] | None:
    assert kit.task.tools is not None
    shown, opening = failed, ""
    for number in range(RETRIES):
        rollout = Rollout(kit, replace(request, retry=number + 1), case.problem)
        said, is_call = await rollout.speak([*before, shown], opening)
        if is_call:
            answered = Exchange(said, (reply("", failed.replies[-1].role),))
            made = splice(before, [failed], [answered], case.problem.question)
            # It is run where it will stand, so nothing that the failed call made can help it.
            if not isinstance(made, Entangled):
                exchange = await rollout.run(before, made.said)
                if not exchange.failed:
                    return made, exchange
        elif number and kit.task.tools.style == "code":
            # It only talked, even when nudged. Its next try starts inside a block.
            opening = f"{FENCE}python\n"
        shown = _nudged(kit, failed)
    return None


def _nudged(kit: Kit, failed: Exchange) -> Exchange:
    """A small model often carries on as if its code had run. The nudge leaves with the error."""
    *others, last = failed.replies
    text = f"{last.text}{kit.prompts.render('correct_tool_retry')}\n"
    return replace(failed, replies=(*others, replace(last, text=text)))
