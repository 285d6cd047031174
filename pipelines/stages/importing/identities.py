"""The ids of imported rows. One that the corpus holds keeps its id, however it is read today."""

import functools
import hashlib
from collections import Counter

from corrigo.pipelines.stages.importing.responses import Response
from corrigo.storage.draft import Draft
from corrigo.storage.ids import digest, problem_id
from corrigo.storage.readers.questions import question_text

_PROBLEMS = """
SELECT id, question, coalesce(imported_answer, answer) AS gold FROM problems WHERE spec IS NULL
"""
_ATTEMPTS = """
SELECT id, md5(response) AS text, revision, source FROM attempts WHERE source IS NOT NULL
"""
# The rows of one problem mostly come together, so its id is seldom worked out twice.
_problem_id = functools.lru_cache(maxsize=256)(problem_id)


class Identities:
    def __init__(self, draft: Draft) -> None:
        self.twins: list[tuple[str, str]] = []
        """Each held problem that reads today as another does, with the one that stays in use."""
        self._draft = draft
        self._occurrences = Counter[int]()

    def start_file(self) -> None:
        self._occurrences.clear()

    def of_problem(self, question: str, gold: str, spec: str | None) -> str:
        key = _problem_id(question, gold, spec)
        return self._older_ids.get(key, key)

    def of_attempt(self, problem: str, response: Response, source: str) -> str:
        """From its problem, model, revision and text, and how often the file has had those."""
        reply, revision = response.reply, response.revision
        given = reply.text if reply.given is None else reply.given
        bare = given if reply.thoughtless is None else reply.thoughtless
        key = self._counted("imported", problem, response.model, given, *filter(None, [revision]))
        if self._draft.parent is None or (revision is None and bare == given):
            return key
        # A corpus may hold it from before its revision or its thought was read.
        today = _md5(reply.text), revision
        for text in dict.fromkeys((given, bare)):
            older = self._counted("imported", problem, response.model, text, older=True)
            if (held := self._attempts.get(older)) is None:
                continue
            unread = held[0] in (_md5(text), today[0]) and held[1] is None
            if held[:2] == today or (unread and (revision is None or held[2] == source)):
                self._attempts[older] = (*today, source)
                return older
        return key

    def _counted(self, *parts: str, older: bool = False) -> str:
        first = digest(*parts)
        same = -int(first, 16) if older else int(first, 16)
        occurrence = self._occurrences[same]
        self._occurrences[same] += 1
        return digest(first, occurrence) if occurrence else first

    @functools.cached_property
    def _older_ids(self) -> dict[str, str]:
        """Those stored with a template or a request in them, by the id that they would get now."""
        unchanged, changed = set(), []
        for row in self._draft.rows(_PROBLEMS):
            question = question_text(row["question"])
            if (key := problem_id(question, row["gold"])) == row["id"]:
                unchanged.add(key)
            else:
                changed.append((question != row["question"], row["id"], key))
        found: dict[str, str] = {}
        for _, held, key in sorted(changed):
            if held != (kept := key if key in unchanged else found.setdefault(key, held)):
                self.twins.append((held, kept))
        return found

    @functools.cached_property
    def _attempts(self) -> dict[str, tuple[str, str | None, str]]:
        rows = self._draft.rows(_ATTEMPTS)
        return {row["id"]: (row["text"], row["revision"], row["source"]) for row in rows}


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
