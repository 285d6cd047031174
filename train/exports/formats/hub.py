"""`hf`: a view as it is, with a dataset card, in the layout of a dataset on the Hub."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

import yaml

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.sql import views
from corrigo.train.exports.formats.format import Format, Kept, Written
from corrigo.train.exports.options import SPLITS


def hub_format(view: str) -> Format:
    return Format(
        view=view,
        schema=None,
        convert=lambda row, _: Kept(row),
        length=None,
        companions=lambda manifest, files: {"README.md": _card(view, manifest, files)},
    )


def check_repository(repository: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise UserError(f"--push {repository}: name the dataset as `owner/name`.")


def push(folder: Path, repository: str, message: str) -> str:
    """Upload an export in one commit, and return the dataset's address. A new one is private."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError

    api = HfApi()
    try:
        address = api.create_repo(repository, repo_type="dataset", private=True, exist_ok=True)
        api.upload_folder(
            repo_id=repository,
            repo_type="dataset",
            folder_path=folder,
            commit_message=message,
            # Shards of an earlier push would otherwise stay beside the new ones.
            delete_patterns=[f"{split}{shard}.parquet" for split in SPLITS for shard in ("", "-*")],
        )
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        refused = isinstance(error, LocalTokenNotFoundError) or (
            isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
        )
        outcome = f"The export is in {folder}, but was not pushed to {repository}"
        if refused:
            raise UserError(f"{outcome}. Set HF_TOKEN to a token that may write there.") from None
        raise CorrigoError(f"{outcome}: {error}") from error
    return str(address)


def _card(view: str, manifest: Manifest, files: Sequence[Written]) -> str:
    """It may be published, so it names no folder and no server."""
    splits = {s: [file for file in files if file.split == s] for s in SPLITS}
    data_files = [{"split": s, "path": [f.name for f in of]} for s, of in splits.items() if of]
    header = {
        "task_categories": ["text-generation"],
        "tags": ["corrigo", "synthetic"],
        "configs": [{"config_name": "default", "data_files": data_files}],
    }
    stages = ("task", "generate", "diagnose", "correct", "reformulate")
    settings = {key: manifest.recipe[key] for key in stages if manifest.recipe.get(key) is not None}
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# The `{view}` view of a Corrigo corpus",
        views()[view].comment,
        _table(["Split", "Rows"], [[s, sum(f.rows for f in of)] for s, of in splits.items() if of]),
        "## Provenance",
        f"From version {manifest.name} (build `{manifest.build}`), made on {manifest.created[:10]} "
        f"with Corrigo {manifest.package_version}. Solutions and labels come from models and "
        "programs. The licences of the sources and the models below apply to this data.",
        _table(["Source", "SHA-256"], [[_public(i.source), i.sha256] for i in manifest.inputs]),
        _table(
            ["Role", "Model", "Revision"],
            [[role, _public(m.model), m.revision or ""] for role, m in manifest.models.items()],
        ),
        _table(["Table of the corpus", "Rows"], list(manifest.counts.items())),
        "## Settings",
        "~~~~yaml\n"
        + yaml.safe_dump(_public(settings), sort_keys=False, allow_unicode=True)
        + "~~~~",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _public(value: Any) -> Any:
    """The value with each path or address in it, but for the Hub's, cut down to its last name."""
    match value:
        case dict():
            return {key: _public(item) for key, item in value.items()}
        case list():
            return [_public(item) for item in value]
        case str() if re.match(r"(?!hf:)\w+://", value):
            return PurePath(urlsplit(value).path).name
        case str() if PurePath(value).is_absolute():
            return PurePath(value).name
    return value


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    cells = [[re.sub(r"([|<\[`*\\])", r"\\\1", str(cell)) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])
