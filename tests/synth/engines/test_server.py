"""The `openai` engine against a server that misbehaves in each way that real ones do."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest
from pydantic import TypeAdapter, ValidationError

from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.choice import EngineSettings, identify, open_engine
from corrigo.synth.engines.protocol import Finish, Message, Request, RequestFailed, Sampling
from corrigo.synth.engines.server import backend as backend_module
from corrigo.synth.engines.server.faults import http_fault
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.tasks.task import chat
from tests.support.server import CUT_OFF, Raw, Say, ScriptedServer, error

PREFIX = "First, 2 + 3 = 5.\n"
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(backend_module, "_FIRST_DELAY", 0.001)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def ask(text="question", *, max_tokens=100, stop=(), **fields):
    fields.setdefault("messages", chat(text))
    return Request(sampling=Sampling(max_tokens=max_tokens, stop=stop), purpose="test", **fields)


@asynccontextmanager
async def connected(url, **settings):
    backend = open_engine(OpenAISettings(model="m", base_url=url, **settings))
    try:
        yield backend
    finally:
        await backend.close()


async def complete(script, request=None, **settings):
    """The completion, and the calls that the server saw."""
    with ScriptedServer(script) as server:
        async with connected(server.url, **settings) as engine:
            return await engine.complete(request or ask()), server.calls


def in_order(*replies):
    replies = iter(replies)
    return lambda call: next(replies)


async def echo_many(engine, count):
    replies = await asyncio.gather(*(engine.complete(ask(str(n))) for n in range(count)))
    assert [reply.text for reply in replies] == [str(n) for n in range(count)]


def test_the_engine_follows_from_base_url_when_it_is_not_named():
    read = TypeAdapter(EngineSettings).validate_python
    assert read({"model": "m", "base_url": "http://127.0.0.1:1/v1/"}).urls == (
        "http://127.0.0.1:1/v1",
    )
    assert read({"model": "m"}).engine == "transformers"
    with pytest.raises(ValidationError, match="base_url"):
        read({"engine": "openai", "model": "m"})


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "127.0.0.1:8000"},
        {"base_url": "http://127.0.0.1:port"},
        {"base_url": "http://me:secret@127.0.0.1/v1"},
        {"base_url": []},
        {"api_key_env": "sk-123"},
        {"extra_body": {"n": 4}},
    ],
)
def test_settings_that_could_not_work_or_would_store_a_secret_are_refused(settings):
    with pytest.raises(ValidationError):
        OpenAISettings(**{"model": "m", "base_url": "http://127.0.0.1/v1", **settings})


def test_the_fingerprint_is_the_model_and_revision_and_not_the_address():
    def fingerprint(server, **settings):
        return identify(OpenAISettings(model="m", base_url=server.url, **settings)).fingerprint

    with ScriptedServer(str) as one, ScriptedServer(str, models=[{"id": "other"}]) as two:
        assert fingerprint(one) == fingerprint(two) != fingerprint(one, revision="step-2")
    assert one.calls == two.calls == []


def test_a_dead_server_a_bad_key_and_a_wrong_name_are_found_before_any_call(monkeypatch):
    with ScriptedServer(str, key="right", models=[{"id": "qwen", "owned_by": "vllm"}]) as server:
        settings = OpenAISettings(model="qwem", base_url=server.url, api_key_env="MY_KEY")
        with pytest.raises(UserError, match=r"wants an API key.*\$MY_KEY"):
            identify(settings)
        monkeypatch.setenv("MY_KEY", "wrong-secret")
        with pytest.raises(UserError, match="refused the API key") as refusal:
            identify(settings)
        assert "wrong-secret" not in str(refusal.value)
        monkeypatch.setenv("MY_KEY", "right\n")
        with pytest.raises(UserError, match="Did you mean `qwen`"):
            identify(settings)
    with pytest.raises(UserError, match="Cannot reach"):
        identify(settings)


async def test_a_slow_reply_holds_up_only_its_own_slot():
    async def script(call):
        while call.prompt == "0" and server.totals.completions < 39:
            await asyncio.sleep(0.005)
        return call.prompt

    with ScriptedServer(script) as server:
        async with connected(server.url, concurrency=2) as engine:
            await asyncio.wait_for(echo_many(engine, 40), 60)
    assert server.totals.most_in_flight == 2


async def test_each_sample_has_a_request_and_a_seed_of_its_own():
    bodies = [(await complete(lambda call: "x", ask(sample=n)))[1][0].body for n in (0, 1, 0)]
    assert bodies[0] == bodies[2] and bodies[0]["seed"] != bodies[1]["seed"]
    assert "n" not in bodies[0]


@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(429),
        CUT_OFF,
        Raw("<html>Bad gateway</html>", 502),
        Raw('{"choices": [{"mess'),
        Raw([]),
        Raw({"choices": []}),
        Raw({"choices": [None]}),
        Raw({"choices": [{"message": {"content": 7}}]}),
        Raw({"error": {"message": "upstream failed", "code": 503}}),
        Say(None),
        Say("half", choice={"finish_reason": "abort"}),
        Say("half", choice={"finish_reason": "aborted"}),
        Say("half", choice={"finish_reason": "insufficient_system_resource"}),
    ],
)
async def test_a_passing_fault_is_retried(fault):
    completion, calls = await complete(in_order(fault, "fine"))
    assert (completion.text, len(calls)) == ("fine", 2)


async def test_tokens_of_a_useless_reply_are_still_counted():
    with ScriptedServer(in_order(Say("a b", choice={"finish_reason": "abort"}), "c")) as server:
        async with connected(server.url) as engine:
            await engine.complete(ask())
            assert [engine.take_overhead(), engine.take_overhead()] == [(1, 2), (0, 0)]


async def test_a_request_that_keeps_failing_is_lost_with_its_cause():
    with pytest.raises(RequestFailed, match="HTTP 500: no luck"):
        await complete(in_order(*[error(500, "no luck")] * 3, "too late"), retries=2)


async def test_a_reply_that_never_comes_times_out():
    with pytest.raises(RequestFailed, match="timed out"):
        await complete(
            lambda call: asyncio.sleep(600) if call.prompt == "question" else "hi", timeout=0.3
        )


async def test_retry_after_is_honoured():
    _, (first, second) = await complete(in_order(error(429, retry_after=0.3), "fine"))
    assert second.arrived - first.arrived >= 0.3


def test_retry_after_comes_in_several_forms():
    def wait(**headers):
        return http_fault(429, {k.replace("_", "-"): v for k, v in headers.items()}, b"", None)

    assert wait(retry_after_ms="250", retry_after="1").retry_after == 0.25
    assert 60 < wait(retry_after=formatdate(time.time() + 120, usegmt=True)).retry_after <= 120
    assert wait(retry_after="soon").retry_after is wait(retry_after="nan").retry_after is None


async def test_a_limit_that_was_not_declared_is_learnt():
    accepted = []

    def script(call):
        if len(accepted) >= 10 and call.arrived - accepted[-10] < 0.1:
            return error(429)
        accepted.append(call.arrived)
        return call.prompt

    with ScriptedServer(script) as server:
        async with connected(server.url, concurrency=16) as engine:
            await echo_many(engine, 100)
    assert server.totals.requests < 200


@pytest.mark.parametrize("limit", [{"requests_per_minute": 3000}, {"tokens_per_minute": 6000}])
async def test_declared_limits_spread_the_requests(limit):
    with ScriptedServer(lambda call: call.prompt) as server:
        async with connected(server.url, **limit) as engine:
            started = time.monotonic()
            await echo_many(engine, 11)
    assert server.calls[-1].arrived - started >= 0.19


async def test_several_servers_share_the_load_and_cover_for_one_that_dies():
    with ScriptedServer(lambda call: call.prompt) as one:
        with ScriptedServer(lambda call: call.prompt) as two:
            async with connected([one.url, two.url]) as engine:
                await echo_many(engine, 20)
        assert one.totals.requests == two.totals.requests == 10
        identify(OpenAISettings(model="m", base_url=[two.url, one.url]))
        async with connected([two.url, one.url]) as engine:
            await echo_many(engine, 20)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401), "API key"),
        (error(429, "insufficient_quota"), "no credit"),
        (error(429, retry_after=86400), "again later"),
        (error(404, "The model `m` does not exist."), "does not serve `m`"),
        (Raw("Not Found", 404), "ends in /v1"),
        (error(503), "fails every request"),
        (error(400, "temperature must be 1"), "fails every request.*temperature must be 1"),
    ],
)
async def test_a_fault_that_every_request_would_meet_stops_the_build(fault, said):
    with ScriptedServer(lambda call: fault) as server:
        async with connected(server.url, concurrency=4, retries=1) as engine:
            calls = (engine.complete(ask(str(n))) for n in range(200))
            last = (await asyncio.gather(*calls, return_exceptions=True))[-1]
    with pytest.raises(UserError, match=said):
        raise last


async def test_a_server_that_never_answers_stops_even_a_small_build():
    with pytest.raises(UserError, match="fails every request"):
        await complete(lambda call: Raw("<html>Welcome</html>"), retries=1)


async def test_a_server_that_dies_stops_the_build():
    with ScriptedServer(lambda call: "fine") as server:
        pass
    async with connected(server.url) as engine:
        with pytest.raises(UserError, match="Cannot reach"):
            await engine.complete(ask())


async def test_many_bad_requests_do_not_condemn_a_good_server():
    with ScriptedServer(lambda call: error(400) if call.prompt.isdigit() else "hi") as server:
        async with connected(server.url) as engine:
            calls = (engine.complete(ask(str(n))) for n in range(40))
            results = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(result) for result in results} == {RequestFailed}


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        (
            "This model's maximum context length is 128 tokens. However, you requested 190 tokens "
            "(90 in the messages, 100 in the completion).",
            38,
        ),
        (
            "'max_tokens' is too large: 100. This model's maximum context length is 128 tokens and "
            "your request has 90 input tokens (100 > 128 - 90).",
            38,
        ),
        (
            "This model's maximum context length is 128 tokens. However, you requested 100 output "
            "tokens and your prompt contains at least 29 input tokens.",
            None,
        ),
        ("max_tokens=100 cannot be greater than max_model_len=64.", 64),
        (
            "Requested token count exceeds the model's maximum context length of 128 tokens. You "
            "requested a total of 190 tokens: 90 tokens from the input messages and 100 tokens for",
            38,
        ),
        ("maximum context length of 128 tokens. You requested a total of 128 tokens: 28", 99),
        (
            "This endpoint's maximum context length is 128 tokens. However, you requested about "
            "190 tokens (70 of text input, 20 of tool input, 100 in the output).",
            38,
        ),
        ("input length and `max_tokens` exceed context limit: 90 + 100 > 128, decrease", 38),
        ("`inputs` tokens + `max_new_tokens` must be <= 128. Given: 90 `inputs` tokens and", 38),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 64]", 64),
        ("max_tokens: 100 > 64, which is the maximum allowed number of output tokens", 64),
    ],
)
async def test_a_limit_that_overflows_the_context_is_lowered(message, limit):
    _, calls = await complete(in_order(error(400, message), "fine"))
    assert calls[1].body["max_tokens"] == limit


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 128 tokens. However, your prompt contains at least "
        "129 input tokens, which exceeds this limit even without any output tokens.",
        "This model's maximum context length is 128 tokens. (500 in the messages, 100 in the ...",
        "request (900 tokens) exceeds the available context size (512 tokens)",
    ],
)
async def test_an_overlong_prompt_costs_one_request(message):
    with pytest.raises(RequestFailed, match="context"):
        await complete(in_order(error(400, message), "never asked"))


async def test_fields_that_a_server_refuses_are_left_out_from_then_on():
    def script(call):
        if "chat_template_kwargs" in call.body:
            return error(400, "Unrecognized request argument supplied: chat_template_kwargs")
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        return call.prompt

    with ScriptedServer(script) as server:
        async with connected(server.url, extra_body={"top_k": 20, "temperature": None}) as engine:
            await engine.complete(ask())
            await echo_many(engine, 5)
    assert server.totals.requests == 8
    assert {"max_completion_tokens", "top_k", "seed"} < server.calls[-1].body.keys()
    assert "temperature" not in server.calls[-1].body


@pytest.mark.parametrize(
    ("say", "text", "finish"),
    [
        (Say("4", {"reasoning": "hm"}), "<think>hm</think>4", Finish.STOP),
        (Say("4", {"reasoning_content": "hm"}), "<think>hm</think>4", Finish.STOP),
        (Say(None, {"reasoning": "hm"}, {"finish_reason": "length"}), "<think>hm", Finish.LENGTH),
        (Say(None, {}, {"finish_reason": "length"}), "", Finish.LENGTH),
        (Say("hm</think>4"), "<think>hm</think>4", Finish.STOP),
        (Say(None, {"reasoning_content": "So 4."}), "So 4.", Finish.STOP),
        (Say("\n", {"reasoning": "So 4."}), "So 4.", Finish.STOP),
        (Say("4", choice={"finish_reason": "MAX_TOKENS"}), "4", Finish.LENGTH),
        (Say("half of \ud83d"), "half of ?", Finish.STOP),
    ],
)
async def test_thinking_and_empty_content_are_read(say, text, finish):
    completion, _ = await complete(lambda call: say)
    assert (completion.text, completion.finish) == (text, finish)


@pytest.mark.parametrize(
    "chunk",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
        {"type": "thinking", "thinking": "hm", "signature": "x"},
        {"type": "reasoning", "text": "hm"},
    ],
)
async def test_a_chunk_of_thinking_is_kept_apart_from_the_answer(chunk):
    say = Say("", {"content": [chunk, {"type": "text", "text": "4"}]})
    completion, _ = await complete(lambda call: say, ask(thinking=True))
    assert completion.text == "<think>hm</think>4"


async def test_a_thought_that_was_asked_for_is_never_taken_for_the_answer():
    completion, _ = await complete(lambda call: Say(None, {"reasoning": "4"}), ask(thinking=True))
    assert completion.text == "<think>4</think>"


async def test_a_cut_off_thought_gets_the_opening_that_its_template_wrote():
    cut = Say("hm", choice={"finish_reason": "length"})
    completion, _ = await complete(lambda call: cut, ask(thinking=True))
    assert completion.text == "<think>hm"
    with ScriptedServer(in_order(cut, "hm</think>4", cut)) as server:
        async with connected(server.url) as engine:
            texts = [(await engine.complete(ask())).text for _ in range(3)]
    assert texts == ["hm", "<think>hm</think>4", "<think>hm"]


@pytest.mark.parametrize(("shown", "billed"), [({"completion_tokens": 2}, 50), ({}, 50)])
async def test_thinking_that_is_billed_only_in_the_total_is_counted(shown, billed):
    usage = {"prompt_tokens": 10, "total_tokens": 60, **shown}
    reply = Raw({"choices": [{"message": {"content": "4"}}], "usage": usage})
    completion, _ = await complete(lambda call: reply, ask(thinking=True))
    assert (completion.prompt_tokens, completion.completion_tokens) == (10, billed)


def thinking_unless(switch):
    def script(call):
        if switch.items() <= call.body.items():
            return call.prompt
        if "reasoning_effort" in call.body:
            return error(400, "reasoning_effort: unknown variant `none`")
        return Say(None, {"reasoning": "hm"}, {"finish_reason": "length"})

    return script


@pytest.mark.parametrize(
    "switch", [{"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}}]
)
async def test_thinking_is_turned_off_in_the_way_that_the_server_knows(switch):
    with ScriptedServer(thinking_unless(switch)) as server:
        async with connected(server.url) as engine:
            await echo_many(engine, 4)
        server.calls.clear()
        async with connected(server.url) as engine:
            await echo_many(engine, 4)
            assert len(server.calls) == 4
            assert (await engine.complete(ask(thinking=True))).text == "<think>hm"


async def test_a_switch_that_only_hides_the_thought_is_not_used(caplog):
    def script(call):
        hidden = "reasoning_effort" in call.body
        thought = {} if hidden else {"reasoning": "hm"}
        if call.body["max_tokens"] < 100:
            return Say(None, thought, {"finish_reason": "length"})
        return Say("4", thought)

    completion, _ = await complete(script)
    assert completion.text == "<think>hm</think>4" and "thinks even when" in caplog.text


async def test_thinking_that_the_recipe_sets_by_a_field_is_left_alone():
    script = thinking_unless({"reasoning_effort": "none"})
    completion, calls = await complete(script, extra_body={"thinking": {"type": "enabled"}})
    assert (completion.text, len(calls)) == ("<think>hm", 1)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.7 with this model."),
        ("temperature", "`temperature` is deprecated for this model."),
        ("top_p", "`temperature` and `top_p` cannot both be specified for this model."),
    ],
)
async def test_a_sampling_setting_that_is_refused_is_left_out_with_a_warning(
    field, message, caplog
):
    request = Request(messages=chat("q"), sampling=Sampling(top_p=0.9), purpose="test")
    _, calls = await complete(lambda c: error(400, message) if field in c.body else "4", request)
    assert calls[0].body.keys() - calls[1].body.keys() == {field}
    assert f"refuses `{field}`" in caplog.text


async def test_a_schema_is_made_strict_where_it_must_be_and_left_out_if_that_fails():
    needs = error(400, "response_format.json_schema.strict: Field required")
    limits = error(400, "output_format.schema: For 'integer' type, maximum is not supported")
    _, calls = await complete(in_order(needs, limits, "{}"), ask(schema={"type": "object"}))
    assert calls[1].body["response_format"]["json_schema"]["strict"] is True
    assert "response_format" not in calls[2].body


async def test_tokens_are_estimated_where_a_server_counts_none():
    completion, _ = await complete(lambda call: Raw({"choices": [{"message": {"content": "4"}}]}))
    assert completion.text == "4" and completion.completion_tokens == 1 < completion.prompt_tokens


@pytest.mark.parametrize("say", [Say("code", choice={"stop_reason": "END"}), "codeEND and more"])
async def test_text_ends_at_a_stop_string_even_if_the_server_goes_on(say):
    completion, _ = await complete(lambda call: say, ask(stop=("END",)))
    assert (completion.text, completion.stopped_at) == ("code", "END")


async def test_a_native_tool_call_becomes_text_and_goes_back_as_it_came():
    function = {"name": "add", "arguments": '{"a": 1}'}
    say = Say("Adding.", {"tool_calls": [{"function": function}]}, {"finish_reason": "tool_calls"})
    first, _ = await complete(lambda call: say, ask(tools=(TOOL,)))
    assert first.text == 'Adding.\n<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>'

    messages = (*chat("q"), Message(Role.ASSISTANT, first.text), Message(Role.TOOL, "2"))
    _, (call,) = await complete(lambda call: "2", ask(messages=messages, tools=(TOOL,)))
    _, said, result = call.body["messages"]
    assert (said["content"], said["tool_calls"][0]["function"]) == ("Adding.", function)
    assert result["tool_call_id"] == said["tool_calls"][0]["id"]


async def test_a_vllm_with_no_tool_parser_still_shows_the_tools():
    refusal = error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')
    _, calls = await complete(in_order(refusal, "fine"), ask(tools=(TOOL,)))
    assert (calls[1].body["tools"], calls[1].body["tool_choice"]) == ([TOOL], "none")


async def test_a_schema_is_sent_as_the_response_format():
    _, (call,) = await complete(lambda call: "{}", ask(schema={"type": "object"}))
    assert call.body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def templating(*, continues, echoes=False):
    """A server that counts tokens as a chat template would: five to end a turn and start one."""

    def script(call):
        if call.route == "/completions":
            return "from completions"
        open_turn = call.prefix and continues(call)
        tokens = 10 + len(call.prefix.split()) + (5 if call.prefix and not open_turn else 0)
        text = (call.prefix if echoes else "") + ("-the rest" if open_turn else "a new answer")
        return Say(text, prompt_tokens=tokens)

    return script


@pytest.mark.parametrize("prefix", [PREFIX, "So"])
@pytest.mark.parametrize(
    "script",
    [
        templating(continues=lambda call: call.body.get("continue_final_message")),
        templating(continues=lambda call: True, echoes=True),
    ],
)
async def test_a_continuation_is_only_what_follows_the_prefix(script, prefix):
    completion, _ = await complete(script, ask(prefix=prefix))
    assert completion.text == "-the rest"


@pytest.fixture
def tokenizer(monkeypatch):
    class Tokenizer:
        bos_token, bos_token_id = "<s>", 1

        def __call__(self, text):
            return {"input_ids": [1, 2]}

        def get_chat_template(self, tools=None):
            return ""

        def apply_chat_template(self, turns, **options):
            return f"<s>[user]{turns[0]['content']}[assistant]"

    def load(name, revision):
        if name != "known":
            raise UserError("no such tokenizer")
        return Tokenizer()

    monkeypatch.setattr("corrigo.synth.engines.server.continuation.load_tokenizer", load)


def refusing(call):
    refuses = "continue_final_message" in call.body
    return error(400, "Unknown field: continue_final_message") if refuses else "from completions"


@pytest.mark.parametrize("script", [templating(continues=lambda call: False), refusing])
async def test_a_server_that_will_not_continue_a_message_gets_a_rendered_prompt(script, tokenizer):
    completion, calls = await complete(script, ask(prefix=PREFIX), tokenizer="known")
    assert completion.text == "from completions"
    assert calls[-1].body["prompt"] == f"[user]question[assistant]{PREFIX}"
    with pytest.raises(UserError, match=r"cannot continue a partial answer.*set `tokenizer`"):
        await complete(script, ask(prefix=PREFIX))


async def test_a_server_with_neither_way_to_continue_says_so(tokenizer):
    def script(call):
        return Raw("Not Found", 404) if call.route == "/completions" else refusing(call)

    with pytest.raises(UserError, match=r"cannot continue a partial answer.*HTTP 404"):
        await complete(script, ask(prefix=PREFIX), tokenizer="known")


async def test_an_open_thought_is_not_handed_to_a_template(tokenizer):
    request = ask(prefix="<think>\nSo", thinking=True)
    _, calls = await complete(lambda call: "more", request, tokenizer="known")
    assert {call.route for call in calls} == {"/completions"}


async def test_a_server_that_templates_a_rendered_prompt_again_is_not_given_one(tokenizer):
    def script(call):
        if call.route == "/completions":
            return Say("a new answer", prompt_tokens=len(call.prompt.split()) + 9)
        return templating(continues=lambda call: True)(call)

    request = ask(prefix=PREFIX, thinking=True)
    completion, _ = await complete(script, request, tokenizer="known")
    assert completion.text == "-the rest"
    with pytest.raises(UserError, match="in a chat template again"):
        await complete(script, request, tokenizer="known", continuation="completions")


async def test_a_server_that_knows_only_the_real_prompts_is_still_used():
    counter = itertools.count()
    script = lambda call: f"rest {next(counter)}" if call.prompt == "question" else error(500)  # noqa: E731
    completion, _ = await complete(script, ask(prefix=PREFIX))
    assert completion.text == "rest 0"
