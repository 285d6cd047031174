"""The options that a question lists, however it lays them out."""

import functools
import re
from collections import defaultdict
from itertools import pairwise
from string import ascii_uppercase

_STYLED = re.compile(
    r"\\(?:text[a-z]{0,2}|math(?:rm|bf))\s*\{\s*(\(?[A-Za-z][).])(?:\\?\s|~)*\}"
    r"|\(\s*\\(?:text[a-z]{0,2}|math(?:rm|bf))\s*\{([A-Z])\}\s*\)|\*\*(\(?[A-Z][).:])\*\*"
)
_GAP = re.compile(r"\\q?quad\b|\\[ ,;](?<!\\\\.)|~")
_LABEL = re.compile(
    r"(?<![A-Za-z0-9\\^_'=+*/<>(|-])(?<!\S [-+*/=<>] )"
    r"(?:[(（\[](?P<inside>[A-Za-z])[)）\]][.:]?|(?P<bare>[A-Za-z]) ?[).:．：、](?![a-z]\.))"
)
_EDGES = re.compile(r"\A[\s:]+|(?:[\s,;；|]|\\\\|\bor\b|\n[-*•])+\Z")


@functools.lru_cache(maxsize=1024)
def options_in(question: str) -> dict[str, str]:
    """Each option's text by its capital letter. Empty if the question lists none."""
    text = _STYLED.sub(lambda m: f" {m[1] or m[3] or f'({m[2]})'} ", question[-20_000:])
    text = _GAP.sub(" ", text)
    styles = defaultdict[tuple[bool, str], list[re.Match[str]]](list)
    for label in _LABEL.finditer(text):
        style = re.sub("[A-Z]", "A", re.sub("[a-z]", "a", label[0].replace(" ", "")))
        styles[False, style].append(label)
        if not text[text.rfind("\n", 0, label.start()) + 1 : label.start()].strip(" \t-*•$"):
            styles[True, style].append(label)
    runs = [
        (len(run), opens_lines, run[0].start(), run)
        for (opens_lines, style), labels in styles.items()
        for run in _runs(labels[-200:])
        # In running text, "from A. ... to B." is no list.
        if len(run) >= (2 if opens_lines or ")" in style else 3)
    ]
    if not runs:
        return {}
    run = max(runs, key=lambda found: found[:3])[3]
    texts = [text[one.end() : other.start()] for one, other in pairwise(run)]
    texts.append(text[run[-1].end() :].lstrip().partition("\n")[0])
    texts = [_EDGES.sub("", option[:2000]) for option in texts]
    return dict(zip(ascii_uppercase, texts, strict=False)) if all(texts) else {}


def _runs(labels: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    """From each A, the labels that follow it in the alphabet's order."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        position = ascii_uppercase.index((label["inside"] or label["bare"]).upper())
        if position == 0:
            runs.append([])
        for run in runs:
            if len(run) == position:
                run.append(label)
    return runs
