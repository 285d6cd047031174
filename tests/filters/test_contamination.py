import pytest

from corrigo.filters.contamination import Evaluation
from corrigo.filters.wording import read_wording
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings

BAKERY = (
    "Odile bakes 48 rolls each morning. She sells 35 of them to a hotel for $2 each. She gives "
    "the rest to her neighbours. How much does she earn in 6 days?"
)
QUESTIONS = [
    BAKERY,
    r"Find the sum of all roots of $\left(x - \frac{3}{7}\right)(x + 11) = 0$.",
    "What is 17 + 25?",
    "小明有12个苹果，吃了5个，又买了9个。他现在有多少个苹果？",
]
PREAMBLE = "You are a careful tutor. Explain every step to a pupil who is new to the topic. " * 25
REPHRASED = (
    "Every morning Odile makes forty-eight rolls. A hotel buys thirty-five at two dollars apiece, "
    "and her neighbours get what remains. What are her earnings over six days?"
)
LEAKS = [
    (0, BAKERY.upper()),
    (0, REPHRASED),
    (0, REPHRASED.replace("Odile", "Marta")),
    (0, BAKERY.replace("48", "70").replace("35", "61").replace("$2", "$3").replace("6 d", "9 d")),
    (0, BAKERY.replace("Odile", "Ravi Shah").replace("She", "He").replace("she", "he")),
    (0, " ".join(reversed(BAKERY.replace(". ", ".|").split("|")))),
    (0, PREAMBLE + BAKERY + " Be brief."),
    (0, PREAMBLE + "\n\n" + REPHRASED),
    (1, r"Find the sum of all roots of \((t-\dfrac{3}{7})(t+11)=0\)."),
    (1, r"Find the sum of all roots of $(x - \frac{2}{5})(x + 4) = 0$."),
    (2, "Answer quickly. What is 17+25?"),
    (3, "小明有30个苹果，吃了7个，又买了4个。他现在有多少个苹果？"),
]
OTHERS = [
    "Odile bakes 12 cakes for a fair and cuts each into 8 slices. How many slices are there?",
    "A car drives 48 km in 35 minutes and rests 2 hours. How far does it get in 6 such trips?",
    r"Find the product of all roots of $x^2 + 5x + 6 = 0$.",
    "What is 40 + 3?",
    "一辆汽车每小时行驶60千米，3小时行驶多少千米？",
    PREAMBLE,
    "?",
]


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    store = open_store(tmp_path_factory.mktemp("corpus"))
    return Evaluation(QUESTIONS, Embedder(EmbeddingSettings(), store).encode)


def test_each_kind_of_rewrite_is_traced_to_its_question(evaluation):
    leaks = evaluation.closest([text for _, text in LEAKS])
    found = [leak.question if leak.score >= 0.5 else None for leak in leaks]
    assert found == [question for question, _ in LEAKS]


def test_a_shared_name_topic_or_numbers_is_no_leak(evaluation):
    leaks = evaluation.closest(OTHERS)
    assert [text for text, leak in zip(OTHERS, leaks, strict=True) if leak.score >= 0.5] == []


def test_a_question_is_found_where_the_evaluation_set_wraps_it(tmp_path):
    encode = Embedder(EmbeddingSettings(), open_store(tmp_path)).encode
    leaks = Evaluation([PREAMBLE + BAKERY], encode).closest([BAKERY, OTHERS[0]])
    assert [leak.score >= 0.5 for leak in leaks] == [True, False]


def test_numbers_in_words_and_in_digits_are_the_same():
    assert read_wording(REPHRASED).numbers == read_wording(BAKERY).numbers == ("48", "35", "2", "6")


def test_other_languages_are_compared_by_words_and_numbers(tmp_path):
    questions = [
        "商店运来36箱苹果，每箱重25千克，卖出了480千克。商店还剩多少千克苹果？",
        "Поезд прошёл 360 км за 4 часа, а затем ещё 170 км за 2 часа. Сколько всего он прошёл?",
    ]
    leaks = [
        "一家商店进了36箱苹果，每箱25千克，已经卖出480千克，还剩下多少千克苹果？",
        "卖出了480千克。商店运来36箱苹果，每箱重25千克。商店还剩多少千克苹果？",
        "商店运来18箱苹果，每箱重30千克，卖出了95千克。商店还剩多少千克苹果？",
        "За 4 часа поезд прошёл 360 км и за 2 часа ещё 170 км. Сколько километров он прошёл?",
    ]
    clean = [
        "商店运来大米90袋，面粉比大米少14袋，面粉有多少袋？",
        "果园收了苹果750千克，每15千克装一箱，可以装多少箱？",
        "学校有36个班，每班25人，其中女生480人，男生有多少人？",
        "Поезд идёт со скоростью 80 км в час. За сколько часов он пройдёт 560 км?",
    ]
    evaluation = Evaluation(questions, Embedder(EmbeddingSettings(), open_store(tmp_path)).encode)
    flagged = [leak.score >= 0.5 for leak in evaluation.closest([*leaks, *clean])]
    assert flagged == [True] * len(leaks) + [False] * len(clean)
