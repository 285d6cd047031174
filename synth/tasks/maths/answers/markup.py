"""Answers that stand in a tag or under a JSON key, rewritten as a `Final answer:` line."""

import re

END = "\x1e"
"""Stands where the tag or the object closed. Whatever does not look for it sees white space."""
PLACEHOLDER = re.compile(
    r"[\s.?…_]*|\\(?:l?dots|(?:black)?square)|\\text\{\s*\}|<?(?:your )?(?:final )?answer>?"
)
_TAG = re.compile(r"<(answer|final_answer|solution|boxed)>|<\|begin_of_box\|>", re.IGNORECASE)
# A model's JSON is often invalid, as `"\sqrt{2}"` is, so it is read by pattern.
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_KEY = re.compile(
    r"""[{,]\s*+["'](?:(?P<final>(?:final|correct)[_ ]?(?:answer|result|option|choice))
        |(?P<plain>answers?|答案)|result|choice|option)["']\s*+:\s*+
    (?:\{\s*+["']value["']\s*+:\s*+)?"""
    rf"(?P<value>{_STRING}|-?\d[\d./e+-]*+|\[[^\]]{{0,2000}}\]|true|false|null|None)"
    r"(?=\s*+(?:[,}]|\Z))",
    re.IGNORECASE | re.VERBOSE,
)
_REST_OF_JSON = re.compile(
    rf"(?:{_STRING}|[\s,:{{}}\[\]]|[\d.+-]|true|false|null|None)*[}}\]]", re.IGNORECASE
)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([\\"'/])|n(?![a-z]))""")


def without_markup(text: str) -> str:
    return _without_json(_without_tag(text))


def _without_tag(text: str) -> str:
    """The last tag that is used counts, and not one spoken of, as in "in <answer> tags"."""
    for tag in reversed(list(_TAG.finditer(text))[-8:]):
        closing = rf"(?i)</{tag[1]}>" if tag[1] else r"<\|end_of_box\|>"
        content, *rest = re.split(closing, text[tag.end() :], maxsplit=1)
        before, content = text[: tag.start()], content.strip()
        # A stop sequence may have taken the closing tag.
        in_sentence = re.search(r"[a-z] \Z|[`'\"]\Z", before[-2:]) or content.startswith("tag")
        spoken_of = not rest and in_sentence and re.match(r"[`'\".,]|[a-z]+\b(?!\Z)", content)
        if not (spoken_of or content == "and" or PLACEHOLDER.fullmatch(content)):
            return f"{before}\nFinal answer: {content}{END}\n{''.join(rest)}"
    return text


def _without_json(text: str) -> str:
    """The object's other fields go: a confidence or an explanation is no answer."""
    keys = list(_KEY.finditer(text))
    if not keys:
        return text
    key = max(reversed(keys), key=lambda key: (bool(key["final"]), bool(key["plain"])))
    closing = _REST_OF_JSON.match(text, key.end())
    after = text[closing.end() :] if closing else ""
    named = key["final"] or key["plain"]
    if (after.partition("\n")[0] if named else after).strip("`.\n "):
        return text  # It is part of the working, as in a program or a tool's output.
    if key["value"].lower() in ("null", "none"):
        return ""
    value = key["value"]
    if value.startswith("["):
        value = ", ".join(part.strip(" \n\"'") for part in value[1:-1].split(","))
    elif value[0] in "\"'":
        value = value[1:-1]
    value = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else m[2] or "\n", value)
    # JSON escapes a character such as an emoji in two halves, and UTF-8 cannot encode a half.
    value = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return f"Final answer: {value}{END}\n{after}"
