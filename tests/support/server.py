"""A scripted OpenAI-compatible server on loopback.

    with ScriptedServer(lambda call: "So \\boxed{4}.") as server:
        policy = {"engine": "openai", "model": "scripted", "base_url": server.url}

The script, plain or async, gives the reply's text, a `Say`, a `Raw` reply or `CUT_OFF`. A token is
a word. `python -m tests.support.server module:function` serves a script from a process of its own
and prints its URL; `GET /totals` then gives the counts.
"""

import argparse
import asyncio
import inspect
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import Any, Self

from aiohttp import web

CUT_OFF = object()
"""Promise a long reply, send a little, and hang up."""


@dataclass
class Call:
    route: str
    body: dict[str, Any]
    headers: Mapping[str, str]
    arrived: float

    @property
    def prompt(self) -> Any:
        """The first user message, or all of a /completions prompt."""
        messages = self.body.get("messages", ())
        return next(
            (m["content"] for m in messages if m["role"] == "user"), self.body.get("prompt")
        )

    @property
    def prefix(self) -> Any:
        last = (self.body.get("messages") or [{}])[-1]
        return last["content"] if last.get("role") == "assistant" else ""


@dataclass
class Say:
    """A completion with more than text: other fields of its message, and of its choice."""

    content: str | None
    message: dict[str, Any] = field(default_factory=dict)
    choice: dict[str, Any] = field(default_factory=dict)
    prompt_tokens: int | None = None


@dataclass
class Raw:
    """Any HTTP reply. A body that is not text is sent as JSON."""

    body: object
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def error(status: int, message: str = "it went wrong", **headers: object) -> Raw:
    """An error in OpenAI's shape: `error(429, retry_after=1)`."""
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw({"error": {"message": message}}, status, named)


@dataclass
class Totals:
    requests: int = 0
    completions: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    in_flight: int = 0
    most_in_flight: int = 0


class ScriptedServer:
    def __init__(
        self,
        script: Callable[[Call], object],
        *,
        key: str | None = None,
        models: list[dict[str, str]] | None = None,
        usage: bool = True,
        port: int = 0,
        keep_calls: bool = True,
    ) -> None:
        """Without `models`, the entries of /v1/models, there is no such route."""
        self.script, self.totals = script, Totals()
        self.calls: list[Call] = []
        self._key, self._models, self._usage, self._keep_calls = key, models, usage, keep_calls
        self._socket = socket.create_server(("127.0.0.1", port), backlog=4096)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self) -> Self:
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=4096).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path in ("/health", "/totals"):
            return web.json_response(asdict(self.totals))
        sent_key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._key is not None and sent_key != self._key:
            return _respond(error(401, f"Incorrect API key provided: {sent_key}"))
        if request.path == "/v1/models" and self._models is not None:
            return web.json_response({"object": "list", "data": self._models})
        if request.path not in ("/v1/chat/completions", "/v1/completions"):
            return _respond(Raw({"detail": "Not Found"}, 404))

        body = json.loads(await request.read())
        call = Call(request.path.removeprefix("/v1"), body, request.headers, time.monotonic())
        if self._keep_calls:
            self.calls.append(call)
        totals = self.totals
        totals.requests += 1
        totals.in_flight += 1
        totals.most_in_flight = max(totals.most_in_flight, totals.in_flight)
        try:
            reply = self.script(call)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            totals.in_flight -= 1
        if reply is CUT_OFF:
            response = web.StreamResponse(headers={"Content-Length": "1000"})
            await response.prepare(request)
            await response.write(b'{"choices": [{"message": {"content": "So')
            if request.transport:
                request.transport.close()
            return response
        return _respond(reply if isinstance(reply, Raw) else Raw(self._completion(call, reply)))

    def _completion(self, call: Call, say: Any) -> dict[str, Any]:
        say = Say(say) if isinstance(say, str) else say
        body, content, reason = call.body, say.content, "stop"
        words = re.findall(r"\s*\S+", content or "")
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or len(words)
        if len(words) > limit:
            content, reason = "".join(words[:limit]), "length"
        texts = [m["content"] for m in body.get("messages", ())] or [body.get("prompt", "")]
        prompt_tokens = say.prompt_tokens or sum(len(text.split()) for text in texts)
        completion_tokens = min(len(words), limit)
        self.totals.completions += 1
        self.totals.prompt_tokens += prompt_tokens
        self.totals.completion_tokens += completion_tokens

        message = {"role": "assistant", "content": content, **say.message}
        text = {"message": message} if "messages" in body else {"text": content}
        reply = {
            "id": f"reply-{self.totals.completions}",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, **text, "finish_reason": reason, **say.choice}],
        }
        if self._usage:
            reply["usage"] = {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": completion_tokens,
                "total_tokens": prompt_tokens + completion_tokens,
            }
        return reply


def _respond(raw: Raw) -> web.Response:
    text = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
    return web.Response(
        text=text, status=raw.status, headers=raw.headers, content_type="application/json"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("script", help="module:function")
    parser.add_argument("--port", type=int, default=0)
    options = parser.parse_args()
    with ScriptedServer(resolve_name(options.script), port=options.port, keep_calls=False) as one:
        print(one.url, flush=True)
        threading.Event().wait()
