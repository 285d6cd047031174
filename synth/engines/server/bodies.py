"""The JSON of a request, and how it is changed for a server that will not take it."""

import json
import re
from typing import Any

from corrigo.storage.records.segments import Role
from corrigo.synth.engines.protocol import Request, rough_tokens

Body = dict[str, Any]

CHAT, COMPLETIONS = "/chat/completions", "/completions"
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}

_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_NOT_TAKEN = re.compile(
    r"unrecognized|unknown|unsupported|unexpected|unavailable|deprecated|extra[_ ]|additional prop"
    r"|not (\w+ )?(support|permit|allow)|cannot (both|find)",
    re.IGNORECASE,
)
_CONTEXT = re.compile(
    r"(?:context (?:length|size|window) (?:is|of) (?:only )?|must be <= |\d \+ \d+ > )(\d+)"
)
_MOST = re.compile(
    r"(?:greater than max_model_len=(?:\w+=)?|supports at most |max_tokens: \d+ > "
    r"|range of max_tokens [a-z ]+\[1, )(\d+)",
    re.IGNORECASE,
)
_PROMPT = re.compile(
    r"(at least )?(\d+) (?:`?inputs?`? tokens|in the (?:messages|prompt)|in your prompt|\+ \d+ > )"
)
_TOTAL = re.compile(r"requested (?:about|a total of) (\d+) tokens")


def chat_body(model: str, request: Request) -> Body:
    body = _sampling(model, request)
    body["messages"] = _messages(request)
    body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
    if request.prefix:
        body["messages"].append({"role": "assistant", "content": request.prefix})
        body |= CONTINUE
    if request.tools:
        body["tools"] = request.tools
    if request.schema is not None:
        schema = {"name": "reply", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def completions_body(model: str, request: Request, prompt: str) -> Body:
    return {**_sampling(model, request), "prompt": prompt}


def _sampling(model: str, request: Request) -> Body:
    # There is no `n`: servers ignore it, return fewer choices, or return one several times.
    sampling = request.sampling
    body: Body = {
        "model": model,
        "max_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": request.seed(),
    }
    return {**body, "stop": sampling.stop} if sampling.stop else body


def _messages(request: Request) -> list[Body]:
    """With tools, earlier calls go back to their structured form, which their results refer to."""
    messages: list[Body] = []
    unanswered: list[str] = []
    for position, message in enumerate(request.messages):
        entry: Body = {"role": message.role.value, "content": message.content}
        if request.tools and message.role is Role.ASSISTANT:
            calls = _tool_calls(message.content, position)
            unanswered = [call["id"] for call in calls]
            if calls:
                entry |= {"content": _TOOL_CALL.sub("", message.content).rstrip()}
                entry |= {"tool_calls": calls}
        elif message.role is Role.TOOL and unanswered:
            entry["tool_call_id"] = unanswered.pop(0)
        elif message.role is Role.TOOL and request.tools:
            entry["role"] = "user"  # The answer to a call too broken to be put in that form.
        messages.append(entry)
    return messages


def _tool_calls(text: str, position: int) -> list[Body]:
    calls = []
    for number, found in enumerate(_TOOL_CALL.findall(text)):
        try:
            call = json.loads(found)
            function = {"name": call["name"], "arguments": json.dumps(dict(call["arguments"]))}
        except (ValueError, TypeError, KeyError):
            return []
        # Mistral's templates insist on nine letters and digits.
        calls.append({"id": f"c{position:05}{number:03}", "type": "function", "function": function})
    return calls


def refused_fields(body: Body, cause: str) -> set[str]:
    """The fields that an error objects to, of those that a request can change or do without."""
    if "--enable-auto-tool-choice" in cause and "tool_choice" not in body:
        return {"tool_choice"}
    if "response_format" in body and re.search("schema|response_format", cause):
        is_strict = body["response_format"].get("json_schema", {}).get("strict")
        return {"strict" if "strict" in cause and not is_strict else "response_format"}
    if not _NOT_TAKEN.search(cause):
        return set()
    optional = {"chat_template_kwargs", "seed", "stop", "temperature", "top_p"}
    if "max_completion_tokens" in cause:
        optional.add("max_tokens")
    named = {name for name in optional & body.keys() if re.search(rf"\b{name}\b", cause)}
    # A server that takes either of the two keeps the one that matters more.
    return named - {"temperature"} if "top_p" in named else named


def adapted(body: Body, extra: Body, refused: set[str]) -> Body:
    """The body with the recipe's own fields, less those that the server has refused."""
    body = dict(body)
    for name, value in extra.items():
        if value is None:
            body.pop(name, None)
        elif isinstance(value, dict) and isinstance(body.get(name), dict):
            body[name] = body[name] | value
        else:
            body[name] = value
    if "max_tokens" in refused:
        body["max_completion_tokens"] = body["max_tokens"]
    for name in refused:
        body.pop(name, None)
    if "strict" in refused and (schema := body.get("response_format", {}).get("json_schema")):
        # Not from the start: in strict mode, OpenAI refuses a schema that it otherwise takes.
        body["response_format"] = {"type": "json_schema", "json_schema": schema | {"strict": True}}
    if "tool_choice" in refused and "tools" in body:
        # A vLLM with no tool parser still shows the model the tools, and its calls stay as text.
        body["tool_choice"] = "none"
    return body


def fitted(body: Body, cause: str) -> Body | None:
    """The body with a length limit that fits the context, if the prompt leaves any room."""
    limit, context, prompt = body["max_tokens"], _CONTEXT.search(cause), _PROMPT.search(cause)
    if limit in (None, 1):
        return None
    length = int(prompt[2]) if prompt and not prompt[1] else None
    if total := _TOTAL.search(cause):
        length = int(total[1]) - limit
    if context and length is not None:
        room = int(context[1]) - length
        room -= room == limit  # Some servers refuse to fill the context to its last token.
        return {**body, "max_tokens": room} if 0 < room < limit else None
    if most := _MOST.search(cause):
        return {**body, "max_tokens": int(most[1])} if int(most[1]) < limit else None
    if not context or not re.search(r"requested \d+ output tokens", cause):
        return None
    # The prompt's length is unknown. Given no limit, a chat fills the rest; a completion takes 16.
    if "messages" in body:
        return {**body, "max_tokens": None}
    room = int(context[1]) - rough_tokens(body["prompt"])
    return {**body, "max_tokens": room} if 0 < room < limit else None
