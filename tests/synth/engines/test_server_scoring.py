"""Scoring through servers that offer more or less of what vLLM does."""

import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import load_tokenizer, render_prompt
from corrigo.synth.engines.choice import open_engine
from corrigo.synth.engines.local.pages import common_length
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.engines.server.settings import OpenAISettings
from tests.support.local import request
from tests.support.server import Raw, ScriptedServer, error
from tests.support.tiny_model import tiny_model

STORY, ANSWER = "Tom has 3 apples and buys 4 more.\n", "Tom"
SHORT, LONG = request(prefix=STORY), request(prefix=STORY * 60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_model(tmp_path_factory.mktemp("llama")))


def logprob(place, token):
    return -(place + token / 1000)


def server(*, forces=True, echoes=True, strict=False):
    """It has a prefix cache, which it passes over when it echoes, as vLLM does."""
    cached = []

    def reply(call):
        prompt, allowed = call.body["prompt"], call.body.get("allowed_token_ids")
        if allowed and strict:
            return error(400, "Unrecognized request argument supplied: allowed_token_ids")
        placed = list(enumerate([*prompt, allowed[0] if allowed and forces else 0]))
        shown = placed if call.body.get("echo") and echoes else placed[-1:]
        known = max((common_length(c, prompt[:-1]) for c in cached), default=0)
        cached.append(prompt)
        logprobs = {
            "tokens": [f"token_id:{token}" for _, token in shown],
            "token_logprobs": [logprob(*pair) if pair[0] else None for pair in shown],
        }
        usage = {"prompt_tokens": len(prompt), "completion_tokens": 1}
        usage["prompt_tokens_details"] = {"cached_tokens": 0 if call.body.get("echo") else known}
        return Raw({"choices": [{"text": "x", "logprobs": logprobs}], "usage": usage})

    return reply


async def scored(script, tokenizer, *asked):
    with ScriptedServer(script) as running:
        engine = open_engine(OpenAISettings(model="./m", base_url=running.url, tokenizer=tokenizer))
        try:
            return [await engine.score(each, ANSWER * 3) for each in asked], running.calls
        finally:
            await engine.close()


def expected(folder, asked):
    tokenizer = load_tokenizer(folder)
    start = render_prompt(tokenizer, asked.messages, thinking=False) + asked.prefix
    given, whole = (tokenizer.encode(text) for text in (start, start + ANSWER * 3))
    assert len(whole) > len(given) + 1
    return tuple(logprob(*pair) for pair in enumerate(whole))[len(given) :], len(whole)


@pytest.mark.parametrize("kind", [{}, {"forces": False}, {"strict": True}])
async def test_each_kind_of_server_gives_the_scores_of_the_text_alone(folder, kind):
    results, _ = await scored(server(**kind), folder, SHORT, LONG)
    assert [s.logprobs for s in results] == [expected(folder, r)[0] for r in (SHORT, LONG)]


async def test_a_long_prefix_is_read_once_where_the_server_can(folder):
    shorter = request(prefix=STORY * 59)
    results, calls = await scored(server(), folder, LONG, shorter)
    assert not any(call.body.get("echo") for call in calls)
    assert sum(s.prompt_tokens for s in results) < 1.1 * expected(folder, LONG)[1]


async def test_a_server_that_ignores_the_field_is_not_asked_so_again(folder):
    _, calls = await scored(server(forces=False), folder, LONG, LONG)
    assert ["echo" in call.body for call in calls] == [False, True, True]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (server(echoes=False), "does not give the prompt"),
        (
            lambda call: Raw({"choices": [{"text": "x"}]}),
            "does not give the prompt",
        ),
        (lambda call: error(404, "no such route"), "refuses it"),
        (lambda call: error(400, "echo and logprobs do not go together"), "do not go together"),
    ],
)
async def test_a_server_that_cannot_score_says_so(folder, script, cause):
    with pytest.raises(UserError, match=f"cannot score a given text.*{cause}"):
        await scored(script, folder, SHORT)


async def test_a_text_beyond_the_context_costs_only_its_call(folder):
    cause = "This model's maximum context length is 8 tokens. You requested 1 output tokens."
    with pytest.raises(RequestFailed, match="maximum context"):
        await scored(lambda call: error(400, cause), folder, SHORT)


async def test_scoring_needs_the_tokenizer():
    with pytest.raises(UserError, match="Set `tokenizer`"):
        await scored(server(), None, SHORT)
