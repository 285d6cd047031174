import numpy as np
import pytest

from corrigo.filters.languages import Reader, is_english

RUSSIAN = "У Маши было 14 конфет, и 6 она отдала брату. Сколько конфет осталось?"


@pytest.mark.parametrize(
    "question",
    [
        RUSSIAN,
        r"求函数 $f(x) = \frac{x}{x^2 + \sin x}$ 的定义域。",
        "りんごが8個あります。3個食べると残りは何個ですか。",
        "ในกล่องมีดินสอ 12 แท่ง หยิบออก 5 แท่ง เหลือกี่แท่ง",
        "Lena hat 14 Murmeln und verliert 6 davon. Wie viele Murmeln hat sie noch?",
        "Un tren recorre 240 km en 3 horas. ¿Cuál es su velocidad media?",
        "Een fiets kost 240 euro. De korting is 10 procent. Wat is de nieuwe prijs?",
        "Juma ana maembe 12 na anampa dada yake 5. Amebaki na maembe mangapi?",
    ],
)
def test_other_languages_are_told_from_english(question):
    assert not is_english(question)


@pytest.mark.parametrize(
    "question",
    [
        "2 + 2 =",
        "Simplify $α + β + 2αβ$.",
        "Zoë buys 3 crêpes at a café for €4 each. Total cost?",
        "The character 木 has 4 strokes. How many strokes do three of them have?",
        r"Convert $\frac{3}{8}$ to a terminating decimal.",
    ],
)
def test_symbols_and_loan_words_leave_a_question_english(question):
    assert is_english(question)


def test_only_a_model_that_matches_translations_is_asked_about_them():
    def knowing(texts):
        return np.eye(3, dtype=np.float32)[np.arange(len(texts)) % 3]

    def guessing(texts):
        return np.eye(2, dtype=np.float32)[[int(is_english(text)) for text in texts]]

    texts = ["What is 2 + 2?", RUSSIAN]
    assert Reader(knowing).encode(texts).any(axis=1).tolist() == [True, True]
    assert Reader(guessing).encode(texts).any(axis=1).tolist() == [True, False]
