"""Read workspace tasks, a folder each: ClawGym's, and those of Harbor's that need no image."""

import json
import os
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path, PurePosixPath

from corrigo.storage import folders
from corrigo.storage.folders import Contents, File, Files, as_files, to_json
from corrigo.storage.readers.rows import BadRow, Fields, Row

CLAWGYM_ROOT = "/root/.openclaw/workspace"
_MARKS = ("data_entry.json", "task.toml")
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
_LITTER = re.compile(r"__pycache__|\.DS_Store|\._.*")
# ClawGym's usual reward.sh only averages what check.py prints, and so loses the checks' names.
_AVERAGES = re.compile(
    r"\s*(?:(?:#.*|set -\w+ ?\w*)\s+)*python3 \S*/check\.py \S+[\s\\]*\| python3 -c "
    r"'[^']*sum\([^']*\.values\(\)\)+ ?/ ?len\([^']*'\s*"
)
_PLAIN_IMAGE = re.compile(r"(?:[\w.-]+/)*(?:python|ubuntu|debian)(?:[:@]\S+)?")
_INSTALLS = re.compile(
    r"^[^#\n]*\b(apt-get|apt install|pip3? install|curl|wget|uvx|uv (?:add|pip|run)|npm)\b", re.M
)
_CANARY = re.compile(r"\A(?:\s*(?:<!--.*canary.*-->|#.*canary.*)\n)+", re.IGNORECASE)


def is_task_folder(path: Path) -> bool:
    return any((path / mark).is_file() for mark in _MARKS)


def read_task_folders(paths: Sequence[Path]) -> Iterator[Row | BadRow]:
    for number, path in enumerate(paths, 1):
        try:
            yield Row(number, task_row(_load(path), path.name))
        except (ValueError, OSError) as fault:
            yield BadRow(number, f"{path.name}: {fault}", str(path))


def task_row(folder: Contents, name: str) -> Fields:
    """The row that stands for a task's folder. Raises ValueError with the reason for a refusal."""
    files = as_files(folder)
    row = _of_clawgym(files) if "data_entry.json" in files else _of_harbor(files)
    if solution := _below(files, "solution"):
        row |= {"solution": to_json(solution), "reference": _text(solution, "solve.sh")}
    return {"task": name, **row}


def _of_clawgym(files: Files) -> Fields:
    try:
        entry = json.loads(_text(files, "data_entry.json"))
    except json.JSONDecodeError as error:
        raise ValueError(f"data_entry.json is not JSON ({error})") from None
    if not isinstance(entry, dict) or not isinstance(entry.get("user_query"), str):
        raise ValueError("data_entry.json has no `user_query`")
    checker, inputs = _below(files, "reward"), _below(files, "input_files", scripts=False)
    if not {"check.py", "reward.sh"} & checker.keys():
        raise ValueError("it has neither reward/check.py nor reward/reward.sh")
    root = str(entry.get("input_mount_dir") or CLAWGYM_ROOT * ("reward.sh" in checker))
    if root.startswith(f"{CLAWGYM_ROOT}/"):
        inputs, root = _placed(inputs, posixpath.relpath(root, CLAWGYM_ROOT)), CLAWGYM_ROOT
    if "check.py" in checker and _AVERAGES.fullmatch(checker.get("reward.sh", File()).text):
        del checker["reward.sh"]
    rubric = _text(checker, "rubric.md") if "rubric.md" in checker else entry.get("rubric")
    checker.pop("rubric.md", None)
    row = {"question": entry["user_query"], "files": to_json(inputs), "checker": to_json(checker)}
    return row | {"workdir": root, "rubric": rubric, **_topic(entry)}


def _of_harbor(files: Files) -> Fields:
    try:
        config = tomllib.loads(_text(files, "task.toml"))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"task.toml is not TOML ({error})") from None
    machine, context = config.get("environment", {}), _below(files, "environment", scripts=False)
    if not isinstance(machine, dict):
        raise ValueError("in task.toml, `environment` is not a table")
    image = str(machine.get("docker_image") or "python")
    needs = {
        "it has several steps": config.get("steps"),
        f"it needs the image {image}": not _PLAIN_IMAGE.fullmatch(image),
        "it needs other containers": any("-compose." in name for name in context),
        "it needs a GPU": machine.get("gpus"),
        "it needs MCP servers": machine.get("mcp_servers"),
        "it needs environment variables": machine.get("env"),
        "it needs Windows": machine.get("os") == "windows",
        "its tests need an image of their own": "tests/Dockerfile" in files,
    }
    if need := next((need for need, applies in needs.items() if applies), None):
        raise ValueError(need)
    # With a solution, the proof shows whether the tests can do without what they install.
    if (installs := _INSTALLS.search(_text(files, "tests/test.sh"))) and "solution" not in files:
        raise ValueError(f"tests/test.sh uses {installs[1]}, which needs a network")
    root, inputs = _built(context, str(machine.get("workdir") or ""))
    return {
        "question": _CANARY.sub("", _text(files, "instruction.md")).strip(),
        "files": to_json(inputs),
        "checker": to_json(_below(files, "tests")),
        "workdir": root,
        **_topic(config),
    }


def _built(context: Files, workdir: str) -> tuple[str, Files]:
    """The working folder that a Dockerfile makes, if it only copies files into a plain image."""
    if "Dockerfile" not in context:
        return workdir or "/app", context
    here, made = "/", dict[str, File]()
    text = re.sub(r"\\\n", " ", re.sub(r"(?m)^\s*#.*\n?", "", _text(context, "Dockerfile")))
    for line in filter(str.strip, text.splitlines()):
        verb, _, rest = " ".join(line.split()).partition(" ")
        words = json.loads(rest) if rest.startswith("[") else shlex.split(rest)
        plain = not any(re.search(r"^--|[$*?;&|]|://", str(word)) for word in words)
        match verb.upper(), words:
            case "FROM", [*_, str(image)] if _PLAIN_IMAGE.fullmatch(image):
                pass
            case "CMD" | "LABEL", _:
                pass
            case "WORKDIR", [str(folder)] if plain:
                here = posixpath.join(here, folder)
            case "RUN", ["mkdir", "-p", *names] if plain:
                made |= {posixpath.join(here, name): File(mode=folders.FOLDER) for name in names}
            case "RUN", ["pip" | "pip3", "install", *names] if all(map(_is_installed, names)):
                pass
            case "COPY", [*sources, str(target)] if plain:
                place = posixpath.join(here, target)
                known = (n + "/" * file.is_folder for n, file in made.items())
                if any(name.startswith(f"{place}/") for name in (f"{here}/", *known)):
                    place += "/"
                for source in sources:
                    made |= _copied(context, source, place)
            case _:
                raise ValueError(f"it needs an image: its Dockerfile has `{line.strip()[:60]}`")
    root = PurePosixPath(workdir or (here if here != "/" else "/app"))
    placed = {PurePosixPath(posixpath.normpath(name)): file for name, file in made.items()}
    if outside := [path for path in placed if not path.is_relative_to(root)]:
        raise ValueError(f"it needs an image: its Dockerfile makes {outside[0]}, outside {root}")
    inside = {str(path.relative_to(root)): file for path, file in placed.items() if path != root}
    return str(root), as_files(inside)


def _is_installed(requirement: str) -> bool:
    """The sandbox sees the packages that Corrigo does."""
    name = requirement.partition("==")[0]
    return name == "--no-cache-dir" or any(metadata.distributions(name=name or "?"))


def _copied(context: Files, source: str, target: str) -> Files:
    source = posixpath.normpath(source)
    if source == ".":
        return _placed(context, target)
    if source not in context:
        raise ValueError(f"its Dockerfile copies {source}, which is not in environment/")
    if context[source].is_folder:
        return _placed(_below(context, source, scripts=False), target)
    is_folder = target.endswith(("/", "/."))
    return {f"{target}/{posixpath.basename(source)}" if is_folder else target: context[source]}


def _topic(entry: Fields) -> Fields:
    about = entry.get("metadata")
    about = about if isinstance(about, dict) else {}
    return {"category": about.get("category") or None, "metadata": about}


def _below(files: Files, folder: str, *, scripts: bool = True) -> dict[str, File]:
    """Bash cannot run `scripts` that were saved with Windows' line ends."""
    return {
        name.removeprefix(f"{folder}/"): File(_text(files, name).encode(), file.mode)
        if scripts and name.endswith(".sh") and file.is_regular
        else file
        for name, file in files.items()
        if name.startswith(f"{folder}/")
    }


def _placed(files: Files, folder: str) -> dict[str, File]:
    return {posixpath.join(folder, name): file for name, file in files.items()}


def _text(files: Files, name: str) -> str:
    if name not in files or not files[name].is_regular:
        raise ValueError(f"it has no file {name}")
    try:
        return files[name].data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not UTF-8") from None


def _load(folder: Path) -> dict[str, File]:
    """No link is followed, since a task from elsewhere could name any of the user's files."""
    files, room, pending = dict[str, File](), folders.MAX_BYTES, [folder]
    while pending:
        for path in pending.pop().iterdir():
            name, found = path.relative_to(folder).as_posix(), path.lstat()
            if _LITTER.fullmatch(path.name):
                continue
            if _UNPRINTABLE.search(name):
                raise ValueError(f"the name {name!a} is not printable text")
            if (room := room - found.st_size * path.is_file()) < 0:
                raise ValueError(f"it holds more than {folders.MAX_BYTES >> 20} MB")
            if path.is_symlink():
                top, target = name.partition("/")[0], os.readlink(path)
                leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
                if not leads_to.startswith(f"{top}/"):
                    raise ValueError(f"{name} is a link that leads outside. Copy the file there")
                files[name] = File(os.fsencode(target), folders.LINK)
            elif path.is_dir():
                files[name] = File(mode=folders.FOLDER)
                pending.append(path)
            elif path.is_file():
                mode = folders.PROGRAM if found.st_mode & 0o100 else folders.PLAIN
                files[name] = File(path.read_bytes(), mode)
    return files
