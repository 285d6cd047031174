from corrigo.synth.engines.local.constraints import schema_grammar
from corrigo.synth.engines.local.vocabulary import Vocabulary
from tests.support.tiny_model import tiny_tokenizer


def test_an_object_may_end_with_its_line_and_then_only_the_turn_can_end():
    vocabulary = Vocabulary(tiny_tokenizer(), set())
    grammar = schema_grammar(vocabulary, {"type": "object"}, '{"code": "3 + 4"}')
    (newline,) = vocabulary.encode("\n")
    assert set(grammar.allowed().tolist()) == {newline, *vocabulary.ends}
    assert grammar.take(newline) and set(grammar.allowed().tolist()) == vocabulary.ends
