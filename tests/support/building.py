"""Run real builds in a temporary folder, with scripted engines in place of the models."""

import json

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.history import versions
from corrigo.storage.sql.query import readable_shards
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines import choice
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Identity
from tests.support.scripted import ScriptedEngine


class Messages(Progress):
    def __init__(self):
        self.notes, self.warnings = [], []

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings.append(message)


class Builder:
    """After a build, `policy`, `teacher` and `messages` hold what that build asked and said."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.corpus = folder / "corpus"
        self.store = open_store(self.corpus)
        self.policy = self.teacher = self.messages = None
        self._monkeypatch = monkeypatch

    def write(self, name, rows):
        """Write rows as JSONL and give the file's path."""
        path = self.folder / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(path)

    def build(self, recipe, policy=None, teacher=None):
        """`policy` and `teacher` are reply functions. The recipe may add settings for them."""
        recipe, engines = dict(recipe), {}
        for role, reply in (("policy", policy), ("teacher", teacher)):
            if reply:
                recipe[role] = {"engine": "transformers", "model": role, **recipe.get(role, {})}
                name = recipe[role]["model"]
                engines[name] = ScriptedEngine(reply, name)
                setattr(self, role, engines[name])
        self.messages = Messages()
        with self._monkeypatch.context() as patch:
            if engines:
                patch.setattr(choice, "open_engine", lambda s: engines[s.model])
                patch.setattr(TransformersSettings, "identify", _identity)
            return run_build(load_recipe(recipe), self.corpus, self.messages)

    def sql(self, query, at="latest"):
        manifest = versions.resolve(self.store, at)
        shards = readable_shards(self.store, manifest)
        with sql.connect(self.store, shards, query) as connection:
            return connection.sql(query).to_arrow_table().to_pylist()

    def value(self, query, at="latest"):
        (row,) = self.sql(query, at)
        (value,) = row.values()
        return value


def _identity(settings):
    return Identity(revision=settings.revision, fingerprint=f"{settings.model}@{settings.revision}")
