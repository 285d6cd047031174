"""Rewrites by which an evaluation question slips into training data. All are made by code."""

import random
import re
from collections.abc import Sequence

_NAMES = ("Amara", "Bjorn", "Chidi", "Dalia", "Emeka", "Farid", "Hana", "Ilya", "Keiko", "Lucia")
_NOT_NAMES = re.compile(
    r"A|An|The|If|How|What|In|On|At|Each|Every|He|She|They|It|His|Her|There|After|For|When|One|Two"
    r"|Three|Four|Five|Ten|Half|Then|This|To|I|Given|However|Calculate|\w+day"
)
_PADDING = (
    "The weather that week was unusually mild, and nobody was in a hurry.",
    "This exercise is taken from a workbook for students in their 6th year.",
    "Read the following problem carefully and show all of your working.",
    "A neighbour who is 47 years old watched all of this from across the street.",
    "Think step by step, and check your result before you give a final answer.",
)


def swap_numbers(text: str, chance: random.Random) -> str:
    return re.sub(r"\d+", lambda m: str(int(m[0]) + chance.randint(1, 9)), text)


def rename(text: str, chance: random.Random) -> str:
    words = sorted(set(re.findall(r"\b[A-Z][a-z]+\b", text)))
    names = [w for w in words if not _NOT_NAMES.fullmatch(w) and w.lower() not in text]
    others = dict(zip(names, chance.sample(_NAMES, len(_NAMES)), strict=False))
    return re.sub(r"\b[A-Z][a-z]+\b", lambda m: others.get(m[0], m[0]), text)


def reorder(text: str, chance: random.Random) -> str:
    sentences = re.split(r"(?<=[.?!])\s+", text)
    return " ".join([sentences[-1], *chance.sample(sentences[:-1], len(sentences) - 1)])


def pad(text: str, chance: random.Random) -> str:
    sentences = re.split(r"(?<=[.?!])\s+", text)
    for extra in chance.sample(_PADDING, 2):
        sentences.insert(chance.randint(0, len(sentences)), extra)
    return " ".join(sentences)


def bury(text: str, chance: random.Random, others: Sequence[str]) -> str:
    """Put the question after five others, past where the embedding model stops reading."""
    parts = [f"Problem: {question}" for question in (*chance.sample(others, 5), text)]
    return "\n\n".join(["Solve the last of these problems.", *parts])


def restyle_latex(text: str, chance: random.Random) -> str:
    """Other delimiters, spacing and commands, and other letters for the variables."""
    letters = dict(zip("xyzn", chance.sample("uvwm", 4), strict=True))

    def restyle(match: re.Match[str]) -> str:
        formula = re.sub(r"(?<![a-zA-Z\\])[xyzn](?![a-zA-Z])", lambda m: letters[m[0]], match[1])
        formula = re.sub(r"\\left|\\right", "", formula).replace("\\frac", "\\dfrac")
        formula = re.sub(r"\s*([=+])\s*", r" \1 ", formula.replace("\\cdot ", "\\times "))
        return rf"\({formula}\)"

    return re.sub(r"(?<!\\)\$+(.+?)(?<!\\)\$+", restyle, text, flags=re.DOTALL)
