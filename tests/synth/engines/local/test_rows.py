from collections import Counter

import pytest
import torch

from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.sampling import choose
from corrigo.synth.engines.local.vocabulary import Vocabulary
from tests.support.local import request
from tests.support.tiny_model import tiny_tokenizer

TEXT = "Tom has 3 apples.\n\nThere are é 7 apples."


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary(tiny_tokenizer(), set())


def finish(row, vocabulary, text):
    """Play a model that wants to write `text`, in the longest tokens that it is allowed."""
    while (written := vocabulary.decode(row.tokens).partition("assistant\n")[2]) != text:
        token = vocabulary.encode(text[len(written) :])
        if row.constraint and token[0] not in row.constraint.allowed():
            token = [row.constraint.allowed()[0].item()]
        for t in token[:1] if row.constraint else token:
            row.append(t)
    row.append(vocabulary.tokenizer.eos_token_id)
    return row.outcome


@pytest.mark.parametrize("cut", range(len(TEXT) + 1))
def test_the_completion_is_exactly_what_follows_the_prefix(vocabulary, cut):
    row = Row(request(prefix=TEXT[:cut], max_tokens=99), vocabulary, 999)
    assert finish(row, vocabulary, TEXT).text == TEXT[cut:]


@pytest.mark.parametrize("prefix", ["Tom has 3 ", "Tom has 3 apples.\n", "Tom has 3 apples.\n\n"])
def test_a_prefix_that_ends_in_space_can_go_on_in_the_usual_tokens(vocabulary, prefix):
    text = "Tom has 3 apples.\n\nThere are"
    row = Row(request(prefix=prefix), vocabulary, 999)
    usual = Row(request(), vocabulary, 999).tokens + vocabulary.encode(text)
    assert row.tokens == usual[: len(row.tokens)]
    for token in usual[len(row.tokens) :]:
        assert not row.constraint or token in row.constraint.allowed()
        row.append(token)


def test_a_stop_string_in_the_prefix_does_not_stop_the_row(vocabulary):
    row = Row(request(prefix="Wait.\n\n", stop=("\n\n",)), vocabulary, 999)
    tokens = vocabulary.encode("\n") * (2 if row.constraint else 0)
    for token in tokens + vocabulary.encode("Tom has 3.\n\nThere"):
        if not row.outcome:
            row.append(token)
    assert (row.outcome.text, row.outcome.stopped_at) == ("Tom has 3.", "\n\n")


def test_the_templates_end_of_turn_ends_a_row_though_eos_is_another_token():
    tokenizer = tiny_tokenizer()
    tokenizer.eos_token = "<|endoftext|>"
    ends = tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"])
    assert Vocabulary(tokenizer, set()).ends == set(ends)


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [
        (1, 1, [0.5, 0.3, 0.15, 0.05]),
        (0.5, 1, [0.25, 0.09, 0.0225, 0.0025]),
        (1, 0.7, [0.5, 0.3, 0, 0]),
        (1, 0.01, [1, 0, 0, 0]),
        (0, 1, [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_with_the_right_chances(vocabulary, temperature, top_p, weights):
    tokens, draws = [599, 0, 256, 255], 3000
    logits = torch.full((600,), -torch.inf)
    logits[tokens] = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    requests = (request(temperature=temperature, top_p=top_p, sample=n) for n in range(draws))
    rows = [Row(one, vocabulary, 999) for one in requests]
    counts = Counter(choose(logits.expand(draws, -1), rows))
    assert set(counts) == {token for token, weight in zip(tokens, weights, strict=True) if weight}
    expected = [weight / sum(weights) for weight in weights]
    assert [counts[token] / draws for token in tokens] == pytest.approx(expected, abs=0.03)
