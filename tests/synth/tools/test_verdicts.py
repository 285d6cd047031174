from contextlib import closing

import pytest

from corrigo.synth.tasks.trace import as_turns, split_inline
from corrigo.synth.verifier import Verifier
from tests.support.tooling import block, output

EXPLAINS = "This script multiplies the trays by the rolls, and then takes away 30."


@pytest.mark.parametrize(
    ("printed", "words", "verdict"),
    [
        ("54 rolls are left.", EXPLAINS, "undecided"),
        ("114 rolls are left.", EXPLAINS, "wrong"),
        ("54 rolls are left.", "The answer is 30.", "wrong"),
        ("54 rolls are left.", "So 54 are left.", "correct"),
        ("54 rolls are left.", "That is the script.", "no_answer"),
    ],
)
async def test_a_printed_gold_earns_no_credit_and_spares_an_explanation_the_blame(
    printed, words, verdict
):
    response = f"{block('print(report())')}{output(printed)}{words}"
    with closing(Verifier()) as verifier:
        ruling = await verifier.acheck("54", response, as_turns(split_inline(response)))
    assert ruling.verdict == verdict
