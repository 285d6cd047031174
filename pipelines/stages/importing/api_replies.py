"""Open what an API sent back: chat completions, the Responses API, and Anthropic's messages."""

from typing import Any

from corrigo.pipelines.stages.importing.tally import NoSample
from corrigo.storage.readers.chats import as_chat, is_item
from corrigo.storage.readers.rows import Fields


def opened(value: Any) -> Any:
    """A reply as an object with its `message`, or a list of them. Any other value as it is."""
    if not isinstance(value, dict):
        return value
    if _is_failure(value):
        raise failed(value)
    if "status_code" in value and "body" in value:
        return opened(value["body"])
    if value.get("type") == "succeeded":
        return opened(value.get("message"))
    about = {key: value[key] for key in ("model", "usage") if key in value}
    if isinstance(choices := value.get("choices"), list) and choices:
        return [about | choice for choice in choices if isinstance(choice, dict)]
    items = value.get("output")
    if isinstance(items, list) and (value.get("object") == "response" or any(map(is_item, items))):
        cut_off = value.get("status") == "incomplete" or value.get("incomplete_details")
        ending = "length" if cut_off else "stop" if value.get("status") == "completed" else None
        # Its `text` is a setting. It has no words if a hidden thought used up the length limit.
        kept = {key: item for key, item in value.items() if key != "text"}
        return kept | {"output": items if as_chat(items) else "", "finish_reason": ending}
    if value.get("type") == "message" and "stop_reason" in value:
        return about | {"message": value, "finish_reason": value["stop_reason"]}
    return value


def failed(reply: Fields) -> NoSample:
    """Why a request has no reply, in the server's own words."""
    cause: Any = reply
    while isinstance(cause, dict):
        keys = ("body", "error", "message", "code", "status_code", "status", "type")
        cause = next((cause[key] for key in keys if cause.get(key)), "no cause is given")
    return NoSample(f"the request failed: {str(cause)[:120].rstrip('.')}")


def _is_failure(reply: Fields) -> bool:
    if reply.get("object") == "response":
        return reply.get("status") in ("failed", "cancelled", "queued", "in_progress")
    return (
        reply.get("type") in ("error", "errored", "canceled", "expired")
        or reply.get("status_code", 200) != 200
        or (reply.keys() == {"error"} and bool(reply["error"]))
    )
