"""One HTTP exchange at a time with the least busy server, inside a rolling window."""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

import aiohttp
import orjson

from corrigo.storage.errors import UserError
from corrigo.synth.engines.server.faults import Fault, Kind, http_fault
from corrigo.synth.engines.server.health_check import explain, headers_for, proxy_for
from corrigo.synth.engines.server.pacing import Pacer
from corrigo.synth.engines.server.settings import OpenAISettings

# Seconds without one good reply after which a fault is taken to be permanent.
_PATIENCE = {
    Kind.NO_KEY: 0.0,
    Kind.NO_CREDIT: 0.0,
    Kind.NO_MODEL: 0.0,
    Kind.UNREACHABLE: 2.0,
    Kind.THROTTLED: 150.0,
}
_LONGEST_WAIT = 900.0
_FAILURES_BEFORE_REST, _REST = 3, 2.0
_SPARE_FILES = 256


class ServerFailed(UserError):
    """No request can succeed until the user has seen to the server."""

    def __init__(self, message: str, fault: Fault) -> None:
        super().__init__(message)
        self.fault = fault


@dataclass
class _Server:
    url: str
    proxy: str | None
    busy: int = 0
    sent: int = 0
    failures: int = 0
    rests_until: float = 0.0
    trouble: Kind | None = None
    """The kind of fault that it has given, and nothing else, from `troubled_since` on."""
    troubled_since: float = 0.0


class Connection:
    def __init__(
        self, settings: OpenAISettings, key: str | None, may_pass: Callable[[Kind], bool]
    ) -> None:
        """A fault that `may_pass` is left to the caller, however long it lasts."""
        self._settings, self._key, self._may_pass = settings, key, may_pass
        self._secrets = settings.secrets(key)
        self._servers = [_Server(url, proxy_for(url)) for url in settings.urls]
        self._slots = asyncio.Semaphore(settings.concurrency)
        self.pacer = Pacer(settings.requests_per_minute, settings.tokens_per_minute)
        self._session: aiohttp.ClientSession | None = None
        self._stopped: tuple[str, Fault] | None = None

    async def post(self, route: str, body: dict[str, Any], tokens: int) -> Any:
        """The reply's JSON. Raises a `Fault`, or `ServerFailed` if no request can succeed."""
        async with self._slots:
            await self.pacer.wait(tokens)
            if self._stopped:
                raise ServerFailed(*self._stopped)
            now = monotonic()
            server = min(self._servers, key=lambda s: (s.rests_until > now, s.busy, s.sent))
            server.busy, server.sent = server.busy + 1, server.sent + 1
            try:
                reply = await self._exchange(server, route, body)
            except Fault as fault:
                self.pacer.refund(tokens)
                self._note(fault, server, sent_at=now)
                raise
            finally:
                server.busy -= 1
        server.failures, server.rests_until, server.trouble = 0, 0.0, None
        self.pacer.accepted()
        return reply

    def stop(self, fault: Fault, url: str | None = None) -> ServerFailed:
        """Send nothing more. Gives the error that says why."""
        url = url or ", ".join(self._settings.urls)
        self._stopped = self._stopped or (explain(fault, url, self._settings), fault)
        return ServerFailed(*self._stopped)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _exchange(self, server: _Server, route: str, body: dict[str, Any]) -> Any:
        self._session = self._session or self._open_session()
        try:
            async with self._session.post(
                server.url + route,
                data=orjson.dumps(body),
                proxy=server.proxy,
                allow_redirects=False,
            ) as response:
                data = await response.read()
        except aiohttp.ClientConnectorError as error:
            # A server whose queue of connections is full resets some, and is not dead.
            reason = error.__cause__ or error
            kind = Kind.PASSING if isinstance(reason, ConnectionResetError) else Kind.UNREACHABLE
            raise Fault(kind, str(reason)) from None
        except aiohttp.ConnectionTimeoutError:
            raise Fault(Kind.UNREACHABLE, "the connection timed out") from None
        except TimeoutError:
            cause = f"timed out after {self._settings.timeout:g} s; see `timeout` and `concurrency`"
            raise Fault(Kind.TIMED_OUT, cause) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Fault(Kind.PASSING, f"the reply was cut off ({type(error).__name__})") from None
        if response.status >= 300:
            raise http_fault(response.status, response.headers, data, self._secrets)
        reply = _parse(data)
        if isinstance(reply, dict) and reply.get("error") and not reply.get("choices"):
            # Gateways send 200 before they know, and then put the real status in the body.
            code = reply["error"].get("code") if isinstance(reply["error"], dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
            raise http_fault(status, response.headers, data, self._secrets)
        return reply

    def _note(self, fault: Fault, server: _Server, sent_at: float) -> None:
        now = monotonic()
        if server.trouble is not fault.kind:
            server.trouble, server.troubled_since = fault.kind, now
        if fault.kind not in (Kind.REFUSED, Kind.TOO_LONG):
            server.failures += 1
        if server.failures >= _FAILURES_BEFORE_REST:
            server.rests_until = now + _REST
        if (fault.retry_after or 0) > _LONGEST_WAIT:
            cause = f"{fault.cause}; it asks for a wait of {fault.retry_after:.0f} s"
            raise self.stop(Fault(Kind.THROTTLED, cause), server.url)
        if fault.kind is Kind.THROTTLED:
            self.pacer.refused(sent_at, fault.retry_after)
        patience = None if self._may_pass(fault.kind) else _PATIENCE.get(fault.kind)
        if patience == 0:
            raise self.stop(fault, server.url)
        if patience and all(
            s.trouble is fault.kind and now - s.troubled_since >= patience for s in self._servers
        ):
            raise self.stop(fault)

    def _open_session(self) -> aiohttp.ClientSession:
        _allow_files(self._settings.concurrency * (len(self._servers) + 1) + _SPARE_FILES)
        return aiohttp.ClientSession(
            # uvicorn drops a connection that has idled for 5 s, perhaps just as it is reused.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=self._settings.timeout, sock_connect=30),
            headers=headers_for(self._key),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


def _parse(data: bytes) -> Any:
    with suppress(ValueError):
        return orjson.loads(data)
    try:
        # A length limit can cut a character in two, which the strict parser refuses.
        return json.loads(data.decode(errors="replace"))
    except ValueError:
        raise Fault(Kind.PASSING, "the reply is malformed: it is not JSON") from None


def _allow_files(count: int) -> None:
    """Each connection is an open file, and the usual soft limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError, OSError):
                wanted = count if hard < 0 else min(count, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
