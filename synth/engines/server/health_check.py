"""A first look at the servers, which costs no tokens, and what to tell the user if they fail."""

import ipaddress
import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.synth.engines.server.faults import Fault, Kind, http_fault
from corrigo.synth.engines.server.settings import OpenAISettings

_PATIENCE = 10.0
# Other servers answer to names that they do not list, so only a request can tell.
_LISTS_EVERY_NAME = ("vllm", "openai")


def check_servers(settings: OpenAISettings) -> None:
    """One server that answers is enough: the others are used once they are back."""
    key = settings.api_key()
    with ThreadPoolExecutor() as pool:
        faults = list(pool.map(lambda url: _fault_at(url, settings, key), settings.urls))
    for url, fault in zip(settings.urls, faults, strict=True):
        if fault and (fault.kind is not Kind.UNREACHABLE or all(faults)):
            raise UserError(explain(fault, url, settings))


def explain(fault: Fault, url: str, settings: OpenAISettings) -> str:
    """What to say of a fault that no request would get past."""
    variable, said = f"${settings.api_key_env}", fault.cause.rstrip(".")
    match fault.kind:
        case Kind.NO_KEY if settings.api_key() is None:
            message = f"{url} wants an API key ({said}). Put it in {variable}."
        case Kind.NO_KEY:
            message = f"{url} refused the API key in {variable} ({said}). Set a valid one."
        case Kind.NO_CREDIT:
            message = f"The account at {url} has no credit left ({said}). Top it up."
        case Kind.NO_MODEL:
            message = f"{url} does not serve `{settings.model}`. {said}. Check `model`."
        case Kind.NO_ROUTE:
            message = (
                f"{url} has no chat API for `{settings.model}` ({said}). "
                "Check `base_url`, which usually ends in /v1, and `model`."
            )
        case Kind.UNREACHABLE:
            message = f"Cannot reach {url} ({said}). Start the server, or check `base_url`."
        case Kind.GONE:
            message = (
                f"{url} stopped answering ({said}). Build again when it is back: finished "
                "completions are kept."
            )
        case Kind.THROTTLED:
            message = f"{url} is refusing all requests for now ({said}). Build again later."
        case _:
            message = f"{url} fails every request ({said}). Look at the server's log."
    return message


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names. A server on this machine needs none."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return None
    if host == "localhost" or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(parts.scheme)


def fetch(url: str, key: str | None, timeout: float) -> tuple[int, bytes]:
    """GET a URL. Redirects are not followed, as they would take the key elsewhere."""
    opener = urllib.request.OpenerDirector()
    if proxy := proxy_for(url):
        opener.add_handler(urllib.request.ProxyHandler({urlsplit(url).scheme: proxy}))
    opener.add_handler(urllib.request.HTTPHandler())
    if url.startswith("https"):
        opener.add_handler(urllib.request.HTTPSHandler())
    request = urllib.request.Request(url, headers=headers_for(key))
    with opener.open(request, timeout=timeout) as response:
        return response.status, response.read()


def headers_for(key: str | None) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": "corrigo"}
    return {**headers, "Authorization": f"Bearer {key}"} if key else headers


def _fault_at(url: str, settings: OpenAISettings, key: str | None) -> Fault | None:
    try:
        status, body = fetch(f"{url}/models", key, _PATIENCE)
    except urllib.error.URLError as error:
        return Fault(Kind.UNREACHABLE, str(error.reason))
    except (OSError, HTTPException):
        return None  # It took the connection. It may be busy, or not know this route.
    # A key may be allowed to generate and not to list models.
    if status == 401 and b"scope" not in body:
        return http_fault(status, {}, body, settings.secrets(key))
    model, listed = settings.model, _listed(body)
    names = [str(entry.get("id")) for entry in listed]
    if model not in names and any(entry.get("owned_by") in _LISTS_EVERY_NAME for entry in listed):
        return Fault(Kind.NO_MODEL, did_you_mean(model, names))
    return None


def _listed(body: bytes) -> list[dict[str, Any]]:
    try:
        return [entry for entry in json.loads(body)["data"] if isinstance(entry, dict)]
    except (ValueError, TypeError, KeyError):
        return []
