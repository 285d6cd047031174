"""Whether a call that failed may have changed something first. It is read, and never run."""

import re
import shlex
from collections.abc import Iterator
from itertools import groupby

from corrigo.synth.tools.calls import Call

_COMMAND_KEYS = ("command", "cmd", "keystrokes")
_SHELLS = re.compile(r"bash|shell|terminal|exec|\bsh\b|\bact\b", re.IGNORECASE)
_READERS = frozenset(
    """
    [ cat cmp cut df diff du echo egrep file grep head jq ls md5sum nl printf pwd rg sha256sum stat
    tac tail test tr type wc which
    """.split()  # noqa: SIM905
)
_WRITES_IF = {"find": r"-(?:delete|exec|ok|fprint|fls)", "sort": r"-[a-z]*o|--output"}
_DISCARDED = re.compile(r"[12&]?>\s*(?:/dev/null|&[12])")
_NEVER_RAN = re.compile(r"command not found|syntax error near")
_LOOKS_ONLY = re.compile(r"(?:web_)?(?:get|search|list|read|find|look_?up|fetch|view)(?![a-z])")
_BROKE_OFF = re.compile(
    r"(?i:timed? ?out|(?:internal|server) error|gateway|connection"
    r"|(?:status|code|http|error)\W{1,4}5\d\d\b)|Traceback"
)
_BAD_ARGUMENTS = re.compile("TypeError|ValidationError")


def possible_change(call: Call, output: str) -> str | None:
    """Why it may have. A function that turns its arguments down is taken to have done nothing."""
    if call.name is None or _LOOKS_ONLY.match(call.name):
        return None
    if _SHELLS.search(call.name):
        given = next((call.arguments[key] for key in _COMMAND_KEYS if key in call.arguments), None)
        # Some harnesses give the script as the last word of `bash -lc`.
        script = given[-1] if isinstance(given, list) and given[:1] == ["bash"] else given
        return _of_script(
            shlex.join(map(str, script)) if isinstance(script, list) else str(script or call.code),
            output,
        )
    if _BROKE_OFF.search(output) and not _BAD_ARGUMENTS.search(output):
        return f"`{call.name}` broke off, and may have done part of its work"
    return None


def _of_script(script: str, output: str) -> str | None:
    script = _DISCARDED.sub("", script).strip()
    if re.search(r">|`|[$<]\(", script):
        return "the failed command may have written a file"
    try:
        commands = list(_commands(script))
    except ValueError:
        return "the failed command cannot be read"
    if len(commands) == 1 and _NEVER_RAN.search(output):
        return None
    for name, *arguments in commands:
        writes = _WRITES_IF.get(name)
        if name not in _READERS and (not writes or any(re.match(writes, a) for a in arguments)):
            return f"`{name}` in the failed command may have changed something"
    return None


def _commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script.replace("\n", " ; "), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split, lexer.commenters = True, ""
    for is_operator, words in groupby(lexer, lambda word: bool(word) and not word.strip(";&|()")):
        if not is_operator:
            yield list(words)
