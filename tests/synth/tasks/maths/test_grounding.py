import pytest

from tests.support.cases import make_case


@pytest.mark.parametrize(
    ("gold", "value"),
    [
        ("$1,250", 1250),
        ("-5", -5),
        ("−5", -5),
        ("30°", 30),
        ("√2", None),
        ("±5", None),
        ("5!", None),
    ],
)
def test_a_gold_has_a_value_only_if_it_is_one_plain_number(gold, value):
    assert make_case(answer=gold).gold == value
