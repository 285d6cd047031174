"""Seeded file tasks of one to three calls, for trying Corrigo with a very small model."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice
from pprint import pformat

from corrigo.storage.readers.rows import Fields
from corrigo.synth.tasks.workspace.synthesis.file_task import FileTask

_CHECKER = files(__package__).joinpath("exact_checker.py").read_text("utf-8")
_TOPICS = (
    "garden", "bakery", "library", "museum", "harbour", "clinic", "studio", "market", "school",
    "orchard", "theatre", "workshop", "hostel", "dairy", "ferry", "gallery", "kiosk", "nursery",
)  # fmt: skip
_PAPERS = ("notes", "plan", "budget", "agenda", "minutes", "draft", "summary", "rota", "letter")
_GOODS = ("lamp", "chair", "kettle", "towel", "basket", "clock", "brush", "mirror", "ladder", "rug")
_CITIES = ("Lagos", "Lima", "Oslo", "Pune", "Quito", "Riga", "Seoul", "Turin")
_PARTS = ("cache", "mailer", "scheduler", "printer", "uploader", "indexer", "backup", "login")
_EVENTS = {
    "INFO": ("started", "is ready", "finished a job"),
    "WARNING": ("is slow", "is nearly full", "tried again"),
    "ERROR": ("timed out", "lost its connection", "ran out of memory"),
}
_SETTINGS = {"port": (3000, 9000), "timeout": (5, 120), "retries": (1, 12), "workers": (2, 32)}

_Condition = tuple[str, str, object]
"""A path, the way in which `exact_checker.holds` reads it, and what it must hold."""


@dataclass(frozen=True)
class _Chore:
    request: str
    files: dict[str, str]
    solution: str
    checks: dict[str, list[_Condition]]


def _text(lines: Iterable[object]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _writes(request: str, given: dict[str, str], solution: str, result: _Condition) -> _Chore:
    return _Chore(request, given, solution, {result[0]: [result]})


def _moves(request: str, given: dict[str, str], solution: str, moves: dict[str, str]) -> _Chore:
    checks: dict[str, list[_Condition]] = {
        new: [(new, "lines", given[old]), (old, "absent", None)] for old, new in moves.items()
    }
    return _Chore(request, given, solution, checks)


def _papers(r: random.Random, *endings: str) -> dict[str, str]:
    topic = r.choice(_TOPICS)
    return {
        f"{topic}_{paper}.{ending}": f"The {paper} of the {topic}, version {r.randint(2, 40)}.\n"
        for paper, ending in zip(r.sample(_PAPERS, len(endings)), endings, strict=True)
    }


def _rename_file(r: random.Random) -> _Chore:
    given = _papers(r, "txt", "txt")
    old = r.choice([*given])
    new = old.replace(".", f"_{r.choice(('final', 'old', 'signed', r.randint(2015, 2030)))}.")
    request = r.choice((f"Rename {old} to {new}.", f"The file {old} should be called {new}."))
    return _moves(request, given, f"mv {old} {new}", {old: new})


def _move_file(r: random.Random) -> _Chore:
    given, folder = _papers(r, "txt", "md"), r.choice(("archive", "done", "outbox", "shared"))
    old = r.choice([*given])
    request = f"Make a folder called {folder} and move {old} into it."
    return _moves(request, given, f"mkdir {folder}\nmv {old} {folder}/", {old: f"{folder}/{old}"})


def _change_endings(r: random.Random) -> _Chore:
    old, new = r.choice((("txt", "md"), ("text", "txt"), ("markdown", "md"), ("bak", "old")))
    given = _papers(r, old, old, "rst")
    moves = {name: name.removesuffix(old) + new for name in given if name.endswith(old)}
    topic = next(iter(given)).partition("_")[0]
    request = f"Rename each .{old} file of the {topic} so that it ends in .{new} instead."
    solution = f'for name in *.{old}; do mv "$name" "${{name%.{old}}}.{new}"; done'
    return _moves(request, given, solution, moves)


def _copy_file(r: random.Random) -> _Chore:
    given = _papers(r, "txt", "txt")
    old = r.choice([*given])
    new = r.choice((f"{old}.bak", f"copy_of_{old}", f"backup_{old}"))
    request = r.choice((f"Copy {old} to {new}.", f"Save a copy of {old} as {new}."))
    return _writes(request, given, f"cp {old} {new}", (new, "lines", given[old]))


def _stock(r: random.Random) -> tuple[str, list[tuple[str, str, int]]]:
    """Two cities, of which each has a row."""
    cities = r.sample(_CITIES, 2)
    cities += r.choices(cities, k=r.randint(1, 3))
    r.shuffle(cities)
    goods = zip(r.sample(_GOODS, len(cities)), cities, strict=True)
    name = f"{r.choice(_TOPICS)}_{r.choice(('stock', 'orders', 'sales'))}.csv"
    return name, [(item, city, r.randint(2, 30)) for item, city in goods]


def _csv(rows: Iterable[tuple[str, str, int]]) -> str:
    return _text(["item,city,quantity", *(",".join(map(str, row)) for row in rows)])


def _add_row(r: random.Random) -> _Chore:
    name, (*rows, new) = _stock(r)
    line = ",".join(map(str, new))
    request = f"Add the row {line} to the end of {name}, and keep the rows that it has."
    result = (name, "table", _csv([*rows, new]))
    return _writes(request, {name: _csv(rows)}, f"echo {line} >> {name}", result)


def _total_column(r: random.Random) -> _Chore:
    (name, rows), out = _stock(r), r.choice(("total.txt", "sum.txt"))
    request = f"Add up the quantity column of {name}, and write only that number to {out}."
    solution = f"echo $(( $(tail -n +2 {name} | cut -d, -f3 | paste -sd+) )) > {out}"
    result = (out, "lines", str(sum(row[2] for row in rows)))
    return _writes(request, {name: _csv(rows)}, solution, result)


def _filter_rows(r: random.Random) -> _Chore:
    name, rows = _stock(r)
    city = rows[0][1]
    out = f"{city.lower()}.csv"
    request = f"Write the header of {name} and its rows whose city is {city} to {out}."
    result = (out, "table", _csv(row for row in rows if row[1] == city))
    return _writes(request, {name: _csv(rows)}, f"sed -n '1p;/,{city},/p' {name} > {out}", result)


def _config(r: random.Random) -> tuple[str, dict[str, int], str]:
    """Its name, its settings, and one of their keys."""
    settings = {key: r.randint(*_SETTINGS[key]) for key in r.sample([*_SETTINGS], 3)}
    name = f"{r.choice(_PARTS)}_{r.choice(('config', 'settings', 'options'))}.json"
    return name, settings, r.choice([*settings])


def _json(settings: dict[str, int]) -> str:
    return json.dumps(settings, indent=2) + "\n"


def _set_key(r: random.Random) -> _Chore:
    name, settings, key = _config(r)
    old, new = settings[key], settings[key] + r.randint(1, 9)
    request = f'In {name}, change "{key}" from {old} to {new}. Keep the other settings.'
    solution = f"""sed -i 's/"{key}": {old}/"{key}": {new}/' {name}"""
    result = (name, "json", _json(settings | {key: new}))
    return _writes(request, {name: _json(settings)}, solution, result)


def _read_key(r: random.Random) -> _Chore:
    name, settings, key = _config(r)
    request = f'Read {name}, then write only the value of "{key}" to {key}.txt.'
    solution = f"grep '\"{key}\"' {name} | tr -dc 0-9 > {key}.txt"
    result = (f"{key}.txt", "lines", str(settings[key]))
    return _writes(request, {name: _json(settings)}, solution, result)


def _create_json(r: random.Random) -> _Chore:
    name, settings, key = _config(r)
    del settings[key]
    wanted = " and ".join(f'"{key}" is {number}' for key, number in settings.items())
    request = f"Create {name}, holding a JSON object in which {wanted}."
    solution = f"echo '{json.dumps(settings)}' > {name}"
    return _writes(request, _papers(r, "txt"), solution, (name, "json", _json(settings)))


def _log(r: random.Random) -> tuple[str, list[str], str]:
    """Its name, its lines, and a level that some of them have."""
    levels = [*_EVENTS, *r.choices([*_EVENTS], k=r.randint(2, 5))]
    r.shuffle(levels)
    minutes = sorted(r.sample(range(60), len(levels)))
    lines = [
        f"09:{minute:02} {level} {r.choice(_PARTS)} {r.choice(_EVENTS[level])}"
        for minute, level in zip(minutes, levels, strict=True)
    ]
    return f"{r.choice(_TOPICS)}_{r.choice(_PARTS)}.log", lines, r.choice(("WARNING", "ERROR"))


def _count_lines(r: random.Random) -> _Chore:
    name, lines, level = _log(r)
    request = f"Count the lines of {name} that contain {level}. Write only the number to count.txt."
    result = ("count.txt", "lines", str(sum(level in line for line in lines)))
    return _writes(request, {name: _text(lines)}, f"grep -c {level} {name} > count.txt", result)


def _extract_lines(r: random.Random) -> _Chore:
    name, lines, level = _log(r)
    out = f"{level.lower()}s.txt"
    request = f"Copy the lines of {name} that contain {level} to {out}, in their order."
    result = (out, "lines", _text(line for line in lines if level in line))
    return _writes(request, {name: _text(lines)}, f"grep {level} {name} > {out}", result)


def _last_lines(r: random.Random) -> _Chore:
    (name, lines, _), count = _log(r), r.randint(2, 4)
    request = f"Save the last {count} lines of {name} as recent.txt."
    result = ("recent.txt", "lines", _text(lines[-count:]))
    return _writes(request, {name: _text(lines)}, f"tail -n {count} {name} > recent.txt", result)


def _mends(
    r: random.Random, fault: str, name: str, source: str, wrong: str, right: str, calls: object
) -> _Chore:
    """`wrong` stands once in the source, and has no character that sed would read as a pattern."""
    path = f"{r.choice(_TOPICS)}_{r.choice(('sums', 'rules', 'prices', 'counts'))}.py"
    request = f"The function {name} in {path} {fault}. Fix it."
    solution = f"sed -i 's/{wrong}/{right}/' {path}"
    return _writes(request, {path: source}, solution, (path, "returns", calls))


def _fix_operator(r: random.Random) -> _Chore:
    name, a, b = r.choice((("total", "price", "tax"), ("length", "head", "tail")))
    source, pairs = f"def {name}({a}, {b}):\n    return {a} - {b}\n", [[7, 2], [3, 11], [0, 5]]
    calls = [name, pairs, [sum(pair) for pair in pairs]]
    return _mends(r, f"returns {a} - {b}, but should add them", name, source, " - ", " + ", calls)


def _fix_name(r: random.Random) -> _Chore:
    word, factor = r.choice(("amount", "weight", "number", "height")), r.randint(2, 9)
    typo, name = word[:2] + word[3:], f"scale_{word}"
    source = f"def {name}({word}):\n    return {factor} * {typo}\n"
    calls = [name, [[0], [3], [14]], [0, 3 * factor, 14 * factor]]
    fault = f"fails, because it has {typo} where it means {word}"
    return _mends(r, fault, name, source, typo, word, calls)


def _fix_boundary(r: random.Random) -> _Chore:
    name, word = r.choice((("has_passed", "mark"), ("is_full", "seats"), ("ships_free", "price")))
    limit = r.randint(12, 90)
    source = f"def {name}({word}):\n    return {word} > {limit}\n"
    calls = [name, [[limit - 1], [limit], [limit + 1], [500]], [False, True, True, True]]
    fault = f"should be true from {limit} upwards, but is false for {limit} itself"
    return _mends(r, fault, name, source, " > ", " >= ", calls)


_TEMPLATES: tuple[tuple[str, Callable[[random.Random], _Chore]], ...] = (
    ("renaming", _rename_file), ("json", _set_key), ("logs", _extract_lines),
    ("tables", _add_row), ("code", _fix_operator), ("json", _create_json),
    ("renaming", _copy_file), ("logs", _count_lines), ("tables", _total_column),
    ("code", _fix_name), ("renaming", _move_file), ("json", _read_key), ("logs", _last_lines),
    ("tables", _filter_rows), ("code", _fix_boundary), ("renaming", _change_endings),
)  # fmt: skip


def file_task_rows(count: int, seed: int = 0) -> Iterator[Fields]:
    for number, task in enumerate(file_tasks(count, seed), 1):
        yield task.row(f"{task.meta['template']}_{number}")


def file_tasks(count: int, seed: int = 0) -> Iterator[FileTask]:
    """A larger count only adds to a smaller one's tasks."""
    generator = random.Random(seed)
    for category, template in islice(cycle(_TEMPLATES), count):
        chore = template(generator)
        touched = {path for check in chore.checks.values() for path, *_ in check}
        kept = [(path, "lines", text) for path, text in chore.files.items() if path not in touched]
        yield FileTask(
            chore.request,
            chore.files,
            f"{_CHECKER}\n\nmain(\n{pformat(chore.checks)},\n{pformat(kept)},\n)\n",
            f"set -e\n{chore.solution}\n",
            {"category": category, "template": template.__name__.strip("_")},
        )
