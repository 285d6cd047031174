"""Ask the teacher about an answer that the verifier could not settle."""

import re

from corrigo.storage import spans
from corrigo.storage.records.attempts import Verdict
from corrigo.synth.engines.protocol import Finish, Request, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat

_RULING = re.compile(r"ruling\W{1,8}(same|different|unsure)\W{0,8}\Z", re.IGNORECASE)
_VERDICTS = {"same": Verdict.CORRECT, "different": Verdict.WRONG}
_ENDING_CHARS = 600


async def teacher_verdict(
    kit: Kit, *, question: str, gold: str, answer: str, response: str
) -> Verdict:
    """A reply that does not end in a ruling leaves the attempt undecided."""
    assert kit.teacher is not None
    ending = spans.said(response).strip()[-_ENDING_CHARS:]
    prompt = kit.prompts.render(
        "verify_teacher", question=question, gold=gold, answer=answer, ending=ending
    )
    reply = await kit.teacher.complete(
        Request(messages=chat(prompt), sampling=Sampling(temperature=0), purpose="verify")
    )
    ruling = _RULING.search(reply.text.strip()) if reply.finish is Finish.STOP else None
    return _VERDICTS.get(ruling[1].lower() if ruling else "", Verdict.UNDECIDED)
