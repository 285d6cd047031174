"""Where a search goes: to an index of ours, a retrieval server, or a user's function."""

import asyncio
import functools
import threading
from typing import Protocol

import httpx

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.storage.local_files import cache_folder
from corrigo.storage.records.problems import Problem
from corrigo.storage.secrets import hide_keys
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.plugins import load_function
from corrigo.synth.tasks.search.index import CANDIDATES, Index
from corrigo.synth.tasks.search.passages import Passage, carried_by, in_pieces, passages_in
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tools.functions import called

# A server that turns one query down, as too long or too soon, may well answer the others.
_OF_ONE_QUERY = (400, 408, 413, 422, 429)


class Retriever(Protocol):
    def check(self) -> str | None:
        """Get ready, before a build spends anything. It may give a warning."""
        ...

    async def search(self, query: str, problem: Problem) -> list[Passage]:
        """The best passages, best first."""
        ...


def open_retriever(settings: PassageSettings, journal: Journal | None) -> Retriever:
    if not (settings.server or settings.function):
        return Local(settings)
    service = Server(settings) if settings.server else Own(settings)
    return Journaled(service, settings, journal) if journal else service


class Local:
    """The recipe's files, together with the passages that the problem carries."""

    def __init__(self, settings: PassageSettings) -> None:
        self._settings = settings
        model, cache = settings.embeddings, cache_folder() / "passages"
        self._embedder = Embedder(model, open_store(cache)) if model else None
        self._small_index = functools.lru_cache(256)(lambda own: Index.of(own, self._embedder))
        # The embedder is not safe to share, and a search is too quick to be worth sharing out.
        self._lock = threading.Lock()

    @functools.cached_property
    def _files(self) -> Index | None:
        return Index.cached(self._settings, self._embedder) if self._settings.source else None

    def check(self) -> None:
        _ = self._files

    async def search(self, query: str, problem: Problem) -> list[Passage]:
        return await asyncio.to_thread(self._search, query, problem)

    def _search(self, query: str, problem: Problem) -> list[Passage]:
        count, own = self._settings.results, tuple(in_pieces(carried_by(problem)))
        with self._lock:
            if (files := self._files) is not None:
                if all(passage in files for passage in own):
                    return files.search(query, count)
                # Scores from two indexes do not compare, so the best of one join the other.
                both = (*own, *files.search(query, max(count, CANDIDATES)))
                return Index.of(both, self._embedder).search(query, count)
            if not own:
                raise UserError(
                    f"There is nothing to search: the problem on line {problem.line} of "
                    f"{problem.source} carries no passages, in a column such as `context` or "
                    "`paragraphs`. Name a file of them under `task.passages`."
                )
            return self._small_index(own).search(query, count)


class Server:
    """Search-R1's protocol: POST `queries` and `topk`, and get a `result` list for each query."""

    def __init__(self, settings: PassageSettings) -> None:
        self._count = settings.results
        try:
            url = httpx.URL(settings.source[0])
        except httpx.InvalidURL as error:
            raise UserError(f"task.passages: the URL cannot be read: {error}.") from None
        self._url = url.copy_with(path="/retrieve") if url.path == "/" else url
        self._name = f"The retrieval server {self._url.copy_with(userinfo=b'', query=None)}"

    @functools.cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=120, follow_redirects=True)

    def check(self) -> str | None:
        """Only a warning, since the journal may hold all that this build wants of it."""
        try:
            self._ask("test")
        except CorrigoError as error:
            return str(error)
        return None

    async def search(self, query: str, problem: Problem) -> list[Passage]:
        return await asyncio.to_thread(self._ask, query)

    def _ask(self, query: str) -> list[Passage]:
        body = {"queries": [query], "topk": self._count, "return_scores": True}
        try:
            reply = self._client.post(self._url, json=body)
        except httpx.ConnectError as error:
            raise UserError(f"{self._name} cannot be reached: {error}. Start it.") from None
        except httpx.HTTPError as error:
            raise RequestFailed(f"{self._name} gave no answer: {error!r}") from None
        fault = f"{self._name} answered {reply.status_code}: {hide_keys(reply.text[:200])!r}."
        if reply.is_server_error or reply.status_code in _OF_ONE_QUERY:
            raise RequestFailed(fault)
        try:
            (hits,) = reply.json()["result"]
        except (ValueError, LookupError, TypeError):
            hits = None
        found = list(passages_in(hits))
        if hits is None or (hits and not found):
            raise UserError(
                f"{fault} In Search-R1's protocol it gives "
                '{"result": [[{"document": {"contents": ...}}, ...]]}.'
            )
        return found[: self._count]


class Own:
    """A function of the query, such as one that asks a web search engine."""

    def __init__(self, settings: PassageSettings) -> None:
        self._name, self._count = settings.source[0], settings.results

    def check(self) -> None:
        load_function(self._name)

    async def search(self, query: str, problem: Problem) -> list[Passage]:
        function = load_function(self._name)
        try:
            hits = await called(function, query)
        except Exception as error:
            # Whatever the query, this is no fault of the model's. The next build asks again.
            fault = hide_keys(f"{type(error).__name__}: {error}")
            raise RequestFailed(f"task.passages: `{self._name}` raised {fault}") from error
        found = list(passages_in(hits))
        if hits and not found:
            raise UserError(
                f"task.passages: `{self._name}` returned {hits!r:.120}. It must return a text, or "
                "a list of texts or of dicts with a `text` and perhaps a `title`."
            )
        return found[: self._count]


class Journaled:
    """A service may charge for each query and change its mind. Its first answer stands."""

    def __init__(self, service: Retriever, settings: PassageSettings, journal: Journal) -> None:
        self._service, self._settings, self._journal = service, settings, journal
        self._asking: dict[str, asyncio.Task[None]] = {}

    def check(self) -> str | None:
        return self._service.check()

    async def search(self, query: str, problem: Problem) -> list[Passage]:
        key = digest("search", self._settings.contents(), self._settings.results, query)
        if not self._journal.get(key):
            if key not in self._asking:
                self._asking[key] = asyncio.create_task(self._ask(key, query, problem))
                self._asking[key].add_done_callback(lambda _: self._asking.pop(key))
            await asyncio.shield(self._asking[key])
        return [Passage(*pair) for pair in self._journal.get(key)[0]]

    async def _ask(self, key: str, query: str, problem: Problem) -> None:
        self._journal.put(key, [[*one] for one in await self._service.search(query, problem)])
