"""From a server's JSON to a completion."""

import json
from contextlib import suppress
from typing import Any

from corrigo.storage import spans
from corrigo.storage.readers.chats import as_chat, text_of
from corrigo.synth.engines.protocol import Completion, Finish, Request, rough_tokens
from corrigo.synth.engines.server.faults import Fault, Kind

_OPEN, _CLOSE = spans.USUAL.tags
# A true continuation may happen to begin as a shorter prefix does.
_SURELY_AN_ECHO = 12
# Reasons to finish. Those for a reply that is whole are too many to list.
_WITHHELD = ("content_filter", "safety", "recitation", "refusal", "sensitive")
_GIVEN_UP = ("abort", "error", "cancel", "timeout", "network_error", "insufficient_system_resource")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window", "repetition")


def reported_usage(reply: Any) -> tuple[int, int] | None:
    with suppress(TypeError, KeyError, ValueError, OverflowError, AttributeError):
        usage = reply["usage"]
        prompt = max(int(usage["prompt_tokens"]), 0)
        # Gemini bills thinking as output, and counts it only in the total.
        counts = [usage.get("completion_tokens"), (usage.get("total_tokens") or prompt) - prompt]
        if counts[0] is not None or counts[1]:
            return prompt, max(0, *(int(count or 0) for count in counts))
    return None


def thought_apart(reply: Any) -> bool:
    """Whether a well-formed reply has thinking outside its text, be it shown or only billed."""
    if _parts(reply["choices"][0], may_be_empty=True)[0].strip():
        return True
    with suppress(TypeError, AttributeError):
        usage = reply.get("usage")
        shown = usage.get("prompt_tokens") + (usage.get("completion_tokens") or 0)
        details = usage.get("completion_tokens_details") or {}
        return bool(details.get("reasoning_tokens") or usage.get("total_tokens") > shown)
    return False


def content_of(reply: Any) -> str:
    return _parts(reply["choices"][0], may_be_empty=True)[1].strip()


def starts_in_thought(reply: Any) -> bool:
    """Whether a well-formed reply closes a thought that it did not open."""
    return bool(spans.missing_opening(content_of(reply)))


def read_reply(
    reply: Any, request: Request, *, echoes: bool = False, opens_thought: bool = False
) -> Completion:
    """`opens_thought` says that the server's template is known to do so."""
    try:
        choice = reply["choices"][0]
        reason = (choice.get("finish_reason") or "").lower()
        if reason.startswith(_WITHHELD):
            raise Fault(Kind.REFUSED, "the server's content filter withheld the reply")
        if reason.startswith(_GIVEN_UP):
            raise Fault(Kind.PASSING, f"the server gave up on the request ({reason})")
        cut_off = reason.startswith(_CUT_OFF)
        thought, answer = _parts(choice, may_be_empty=cut_off)
    except (TypeError, LookupError, AttributeError):
        raise Fault(Kind.PASSING, "the reply is malformed: it holds no completion") from None

    usage = reported_usage(reply)
    cut_off |= not reason and usage is not None and usage[1] >= request.sampling.max_tokens
    if echoes or len(request.prefix.strip()) >= _SURELY_AN_ECHO:
        answer = _without_echo(answer, request.prefix)
    stops = request.sampling.stop
    stopped_at = next((s for s in stops if s in map(choice.get, _STOP_FIELDS)), None)
    # Not every server stops where it is told to.
    if found := [(answer.index(stop), stop) for stop in stops if stop in answer]:
        end, stopped_at = min(found)
        answer, cut_off = answer[:end], False
    must_think = (request.thinking or opens_thought) and not (request.prefix or request.schema)
    if not (request.thinking or request.prefix or cut_off or stopped_at or answer.strip()):
        # A parser that waits for a closing tag files all of a plain reply as thinking.
        thought, answer = "", thought or answer
    elif cut_off and must_think and not (thought_apart(reply) or spans.thinks(answer)):
        thought, answer = answer, ""  # The template opened a thought that never ended.
    text = _joined(thought, answer, request.prefix, cut_off).encode(errors="replace").decode()
    prompt_tokens, completion_tokens = usage or (request.rough_prompt_tokens(), rough_tokens(text))
    return Completion(
        text=text,
        finish=Finish.LENGTH if cut_off else Finish.STOP,
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        stopped_at=stopped_at,
    )


_STOP_FIELDS = ("stop_reason", "matched_stop")  # vLLM's and SGLang's


def _parts(choice: dict[str, Any], may_be_empty: bool) -> tuple[str, str]:
    """The thinking and the answer. Raises `TypeError` or `KeyError` if the shape is wrong."""
    message = choice.get("message") or {"content": choice["text"]}
    content, calls = message.get("content"), message.get("tool_calls") or []
    if isinstance(content, str) and not any(map(message.get, message.keys() - {"role", "content"})):
        return "", content  # As most are, and reading a chat takes ten times as long.
    thought = "".join(read.thinking for read in as_chat([message | {"role": "assistant"}]) or ())
    if isinstance(content, list):
        content = "".join(map(text_of, content))
    if content is None and message.get("refusal"):
        raise Fault(Kind.REFUSED, f"the model refused: {message['refusal']!r:.200}")
    if content is None and (thought or calls or may_be_empty):
        content = ""
    if not isinstance(content, str):
        raise TypeError
    for call in calls:
        content += "\n" if content and not content.endswith("\n") else ""
        content += _tool_call_text(call["function"])
    return thought, content


def _tool_call_text(function: dict[str, Any]) -> str:
    arguments = function.get("arguments") or {}
    # Arguments that are not JSON stay as text: the mistake is the model's, and is worth keeping.
    with suppress(ValueError, TypeError):
        arguments = json.loads(function["arguments"]) if arguments else arguments
    call = json.dumps({"name": function["name"], "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>{call}</tool_call>"


def _without_echo(answer: str, prefix: str) -> str:
    # A template may have trimmed the prefix before the server put it back.
    for echo in (prefix, prefix.strip()):
        if answer.startswith(echo):
            return answer[len(echo) :]
    return answer


def _joined(thought: str, answer: str, prefix: str, cut_off: bool) -> str:
    close = "" if cut_off and not answer else _CLOSE
    if prefix:
        # A parser that saw no closing tag takes a plain continuation for thinking.
        still_thinking = spans.ends_in_thought(prefix)
        return thought + (close if thought and still_thinking else "") + answer
    if thought:
        return _OPEN + thought + close + answer
    # Some templates open the thinking themselves, so only its end is generated.
    return spans.missing_opening(answer).strip() + answer
