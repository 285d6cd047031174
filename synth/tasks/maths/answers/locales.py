"""How answers are written outside English: without spaces, and with other digit groups."""

import re

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Chinese, Japanese and Korean, as ranges for a character class."""
UNITS = {"毫米": "mm", "厘米": "cm", "分米": "dm", "千米": "km", "公里": "km", "米": "m"}
UNITS |= {"千克": "kg", "公斤": "kg", "克": "g", "毫升": "ml", "升": "l"}
UNITS |= {"秒": "s", "分钟": "min", "小时": "h", "時間": "h"}
SCALES = {"万": 10**4, "萬": 10**4, "百万": 10**6, "千万": 10**7, "亿": 10**8, "億": 10**8}
SCALES |= {"万亿": 10**12, "만": 10**4, "억": 10**8, "lakh": 10**5, "crore": 10**7}

_NARROW = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | {"，": ", ", "、": ", ", "；": "; ", "。": ".\n", "！": "!\n", "？": "?\n"}
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
)
_WIDE = re.compile(f"[{UNSPACED}\u00a0\u2009\u202f\u3000-\u3002\uff01-\uff5e]")
_JOIN = re.compile(
    rf"(?<=[{UNSPACED}])(?=[!-~])(?![.,;:!?)])|(?<=[\w$%)}}])(?<![{UNSPACED}])(?=[{UNSPACED}])"
)
_GROUPED = re.compile(
    r"""(?<![\d,.'])(?:
        (?P<whole>[1-9]\d{0,2}(?:[. ]\d{3})++|\d++),(?P<decimals>\d++)
      | [1-9]\d{0,2}(?:\.\d{3})++
      | (?P<pointed>(?:[1-9]\d{0,2}(?:'\d{3})++|[1-9]\d?(?:,\d\d(?=,))++,\d{3})(?:\.\d++)?)
    )(?![,.']?\d)""",
    re.VERBOSE,
)


def spaced(text: str) -> str:
    """With narrow punctuation, and with spaces around the numbers and letters in unspaced text."""
    if text.isascii() or not _WIDE.search(text):
        return text
    return _JOIN.sub(" ", text.translate(_NARROW))


def regrouped(text: str) -> str:
    """`7,5`, `46.000`, `1'250` and `3,40,000`, each read as one number and written plainly."""
    return _GROUPED.sub(_plain, text)


def _plain(number: re.Match[str]) -> str:
    if number["pointed"]:
        return re.sub("[',]", "", number[0])
    # Nobody writes one and a half as 1,500.
    if re.fullmatch(r"[1-9]\d{0,2},\d\d0", number[0]):
        return number[0]
    return re.sub("[. ]", "", number[0]).replace(",", ".")
