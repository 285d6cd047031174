"""An engine that says what a test tells it to."""

import tempfile

from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.protocol import Completion, Finish, Identity, Sampling, Scores
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import Prompts
from corrigo.synth.tasks.task import Task
from corrigo.synth.verifier import Verifier

_JOURNALS = tempfile.TemporaryDirectory()


class ScriptedEngine:
    """`reply` takes a request and gives text or a `Completion`. A word counts as a token.

    `logprob` takes a request and a text, and gives the log-probability of each of its words.
    """

    def __init__(self, reply, model="scripted", logprob=lambda request, text: -1.0):
        self.reply, self.logprob = reply, logprob
        self.model = model
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        text = self.reply(request)
        if isinstance(text, Completion):
            return text
        stops = [(text.index(stop), stop) for stop in request.sampling.stop if stop in text]
        end, stopped_at = min(stops, default=(len(text), None))
        words, limit = text[:end].split(" "), request.sampling.max_tokens
        return Completion(
            text=" ".join(words[:limit]),
            finish=Finish.LENGTH if len(words) > limit else Finish.STOP,
            prompt_tokens=sum(len(message.content.split()) for message in request.messages),
            completion_tokens=min(len(words), limit),
            stopped_at=stopped_at if len(words) <= limit else None,
        )

    async def score(self, request, text):
        self.requests.append(request)
        words = len(text.split())
        return Scores((self.logprob(request, text),) * words, len(request.prefix.split()) + words)

    async def close(self):
        pass


def make_kit(policy=None, teacher=None, **fields):
    """A kit whose `policy` and `teacher` are engines or reply functions."""
    policy, teacher = (ScriptedEngine(e) if callable(e) else e for e in (policy, teacher))
    defaults = {
        "task": Task(),
        "sampling": Sampling(),
        "policy_identity": policy and Identity(revision="test", fingerprint="scripted"),
        "verifier": Verifier(fields.get("task", "math")),
        "prompts": Prompts(),
        "journal": Journal(open_store(tempfile.mkdtemp(dir=_JOURNALS.name))),
    }
    return Kit(policy=policy, teacher=teacher, **(defaults | fields))
