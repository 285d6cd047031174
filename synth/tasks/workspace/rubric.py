"""A teacher's marks for what code cannot check. They never make up for the checker's."""

import re

from corrigo.storage import spans
from corrigo.storage.folders import Files
from corrigo.storage.readers.mending import storable
from corrigo.synth.engines.protocol import Finish, Request, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.workspace.record import WorkspaceTask

PROMPT = "verify_rubric"
WEIGHT = 0.3
"""ClawGym's, against 0.7 for the checker."""

_MARK = re.compile(r"mark\W{1,8}(10|\d)(?: ?(?:/|out of) ?10)?\W{0,8}\Z", re.IGNORECASE)
_FILES, _CHARACTERS = 8, 12_000


async def rubric_mark(kit: Kit, request: str, task: WorkspaceTask, files: Files) -> float | None:
    """From 0 to 1. None if the teacher's reply does not end in a mark."""
    assert kit.teacher is not None
    written = [(n, f) for n, f in files.items() if f.is_regular and task.files.get(n) != f][:_FILES]
    room = _CHARACTERS // max(len(written), 1)
    shown = {storable(name): (f.text[:room], len(f.text) > room) for name, f in written}
    prompt = kit.prompts.render(PROMPT, request=request, rubric=task.rubric, files=shown)
    reply = await kit.teacher.complete(
        Request(messages=chat(prompt), sampling=Sampling(temperature=0), purpose="verify")
    )
    mark = _MARK.search(spans.said(reply.text).strip()) if reply.finish is Finish.STOP else None
    return int(mark[1]) / 10 if mark else None
