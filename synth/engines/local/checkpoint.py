"""Find a model's files, in a folder or on the Hub, and name their content. Imports no torch."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.local_files import cache_folder, written_whole

_CONFIGS = ("config.json", "adapter_config.json")
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spiece.model")
_DESCRIPTIONS = (
    *_CONFIGS,
    *_VOCABULARIES,
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "chat_template.jinja",
    "chat_template.json",
)
# In the order in which transformers and PEFT look for them.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    commit: str | None
    """None for a local folder."""
    base: "Checkpoint | None"
    """The model that this one adapts, if it is a PEFT adapter."""

    def tokenizer_folder(self) -> Path:
        if any((self.folder / name).is_file() for name in _VOCABULARIES):
            return self.folder
        if self.base:
            return self.base.tokenizer_folder()
        raise UserError(
            f"The model `{self.name}` has no tokenizer. Save one beside it with "
            "`tokenizer.save_pretrained(folder)`."
        )

    def check_generates(self) -> None:
        if self.base:
            return self.base.check_generates()
        if not (self.folder / "config.json").is_file():
            raise UserError(
                f"`{self.name}` has no config.json or adapter_config.json. Set `model` to a model "
                "in transformers' format, as `save_pretrained` writes it."
            )
        config = read_json(self.folder / "config.json")
        classes = config.get("architectures") or ["ForCausalLM"]
        if config.get("is_encoder_decoder") or not any(
            name.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
            for name in classes
        ):
            raise UserError(
                f"`{self.name}` is a {classes[0]}, which does not continue text. Set `model` to a "
                "decoder-only language model."
            )
        return None

    def revision(self) -> str:
        """The Hub commit, or a hash of the folder's weights, configuration and tokenizer."""
        if self.commit:
            return self.commit
        described = [path for name in _DESCRIPTIONS if (path := self.folder / name).is_file()]
        return digest([(path.name, _file_hash(path)) for path in described + self.weights()])

    def fingerprint(self) -> str:
        """A folder's path is left out, so that moving it costs no token."""
        name = self.name if self.commit else None
        return digest("transformers", name, self.revision(), self.base and self.base.fingerprint())

    def weights(self) -> list[Path]:
        """The weight files, downloaded if need be. Other formats of the same weights are not."""
        names = _ADAPTER_WEIGHTS if self.base else _WEIGHTS
        for download in (False, True):
            for name in names:
                if path := self._file(name, download):
                    return [path]
                if index := self._file(f"{name}.index.json", download):
                    return [self._shard(shard) for shard in _shard_names(index)]
        raise UserError(
            f"The model `{self.name}` has no weights: expected {names[0]} or {names[1]}."
        )

    def _shard(self, name: str) -> Path:
        if path := self._file(name, download=True):
            return path
        raise UserError(f"The model `{self.name}` lacks {name}, which its index lists.")

    def _file(self, name: str, download: bool) -> Path | None:
        if (self.folder / name).is_file():
            return self.folder / name
        if not (download and self.commit):
            return None
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        log.info("Downloading %s of %s", name, self.name)
        with _hub(self.name, self.commit), suppress(RemoteEntryNotFoundError):
            return Path(hf_hub_download(self.name, name, revision=self.commit))
        return None


def find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """Fetches the configuration and the tokenizer of a Hub model, and none of its weights."""
    folder, commit = Path(os.path.expanduser(name)), None
    if not name or not folder.is_dir():
        if not name or folder.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
            raise UserError(f"There is no model folder at `{name}`. Check `model` in the recipe.")
        folder = _snapshot(name, revision)
        commit = folder.name
    base = None
    if (path := folder / "adapter_config.json").is_file():
        adapter = read_json(path)
        if not (base_name := adapter.get("base_model_name_or_path")) or base_name == name:
            raise UserError(f"Set `base_model_name_or_path` in {path} to the model it adapts.")
        try:
            base = find_checkpoint(base_name, adapter.get("revision"))
        except UserError as error:
            raise UserError(f"The base model named in {path} is missing. {error}") from None
    return Checkpoint(name, folder, commit, base)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Save or download it again.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} does not hold a JSON object. Save or download it again.")
    return content


def _shard_names(index: Path) -> list[str]:
    return sorted(set(read_json(index).get("weight_map", {}).values()))


def _snapshot(name: str, revision: str | None) -> Path:
    """A cached commit wins over a newer one, which would void every completion so far."""
    from huggingface_hub import snapshot_download

    with _hub(name, revision):
        with suppress(OSError):
            folder = Path(
                snapshot_download(
                    name, revision=revision, allow_patterns=[*_DESCRIPTIONS], local_files_only=True
                )
            )
            present = {path.name for path in folder.iterdir()}
            if "adapter_config.json" in present or (
                "config.json" in present and present.intersection(_VOCABULARIES)
            ):
                return folder
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*_DESCRIPTIONS]))


@contextmanager
def _hub(name: str, revision: str | None) -> Iterator[None]:
    """Keep the Hub's client quiet, and turn its failures into one message."""
    from huggingface_hub import errors
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    disable_progress_bars()
    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"The model `{name}` is gated. Accept its terms on the Hub, then run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(
            f"The model `{name}` has no revision `{revision or 'main'}`. Check `revision`."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f"The model `{name}` is neither a folder nor on the Hub. Check the name; for a "
            "private model, run `hf auth login`."
        ) from None
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        if isinstance(refusal := error.__cause__ or error, errors.HfHubHTTPError):
            cause = f"HTTP {refusal.response.status_code}"
        raise UserError(
            f"The model `{name}` is not a folder and could not be fetched from the Hub ({cause}). "
            f"Check the name{', the revision' if revision else ''} and the connection."
        ) from None


def _file_hash(path: Path) -> str:
    """Gigabytes take seconds to hash, so the hash is remembered until the file changes."""
    stat = path.stat()
    stamp = digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    note = cache_folder() / "hashes" / stamp
    with suppress(OSError):
        return note.read_text()
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if stat.st_size > 2**24:
        with suppress(OSError), written_whole(note) as partial:
            partial.write_text(found)
    return found
