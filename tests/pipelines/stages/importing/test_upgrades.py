"""A corpus that an earlier importer filled keeps its ids when the same files are read better."""

from contextlib import contextmanager

import pytest

from corrigo.pipelines.stages import ingest
from corrigo.pipelines.stages.importing import entries, intake, layout, responses
from corrigo.storage.readers import chats, questions

IDS = "SELECT id FROM problems UNION ALL SELECT id FROM attempts ORDER BY id"
IN_USE = "SELECT list(question ORDER BY question) FROM problems WHERE id NOT IN (FROM dropped)"


@pytest.fixture
def earlier(monkeypatch):
    @contextmanager
    def reading():
        with monkeypatch.context() as patch:
            patch.setattr(ingest, "_READING", 1)
            patch.setattr(chats, "read_template", lambda text: None)
            patch.setattr(questions, "without_format_request", lambda text: text)
            patch.setattr(responses, "without_end_tokens", lambda text: text)
            patch.setattr(responses, "is_item", lambda value: False)
            patch.setattr(layout, "revision_in", lambda path: None)
            patch.setattr(intake, "names_a_prompt", lambda column: False)
            patch.setattr(entries, "_is_total", lambda *row: False)
            yield

    return reading


def rollout(n, wrapper="<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"):
    prompt = wrapper.format(f"What is {n} + 1?")
    return {"prompt": prompt, "answer": n + 1, "response": f"{n + 1}<|im_end|>"}


def test_problems_and_attempts_keep_their_ids_and_take_the_better_text(builder, imported, earlier):
    rows = [rollout(1), rollout(1), rollout(2)]
    path = builder.write("step5.jsonl", rows)
    with earlier():
        imported(attempts=path)
    ids = builder.sql(IDS)
    for order in (rows, rows[::-1]):
        imported(attempts=builder.write("step5.jsonl", order))
        assert builder.sql(IDS) == ids
        assert builder.value(IN_USE) == ["What is 1 + 1?", "What is 2 + 1?"]
        texts = "SELECT list(revision || ' ' || response ORDER BY response) FROM attempts"
        assert builder.value(texts) == ["step5 2", "step5 2", "step5 3"]


def test_a_response_that_two_checkpoints_shared_becomes_two(builder, imported, earlier):
    paths = [builder.write(f"step{n}.jsonl", [rollout(1) | {"n": n}]) for n in (1, 2)]
    with earlier():
        imported(attempts=paths)
    held = builder.value("SELECT id FROM attempts")
    imported(attempts=paths)
    assert builder.value(f"SELECT list(id = '{held}' ORDER BY revision) FROM attempts") == [1, 0]


@pytest.mark.parametrize("wrapper", ["user\n{}\nassistant\n", "Solve this. {} Be brief."])
def test_a_problem_that_was_held_twice_is_in_use_once(builder, imported, earlier, wrapper):
    problems = builder.write("p.jsonl", [{"question": "What is 1 + 1?", "answer": 2}])
    recipe = {"problems": problems, "attempts": builder.write("a.jsonl", [rollout(1, wrapper)])}
    with earlier():
        imported(**recipe)
    assert len(builder.value(IN_USE)) == 2
    imported(**recipe)
    assert builder.value(IN_USE) == ["What is 1 + 1?"]
    assert builder.value("SELECT sum(samples) FROM difficulty") == 1


def test_the_pieces_of_one_response_give_way_to_the_whole(builder, imported, earlier):
    items = [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        for text in ("First add.", "It is 2.")
    ]
    path = builder.write("a.jsonl", [{"question": "1 + 1?", "answer": 2, "output": items}])
    with earlier():
        imported(attempts=path)
    assert builder.value("SELECT count(*) FROM attempts") == 2
    imported(attempts=path)
    assert builder.value("SELECT response FROM attempts") == "First add.\nIt is 2."


def test_an_attempt_gains_the_thought_in_its_column(builder, imported):
    rows = [rollout(1) | {"response": "2", "thinking": thought} for thought in ("Add.", "Count.")]
    path = builder.write("a.jsonl", rows)
    imported(attempts={"source": path, "columns": {"thinking": None}, "model": "m"})
    ids = builder.sql(IDS)
    imported(attempts={"source": path, "model": "m"})
    assert builder.sql(IDS) == ids
    assert builder.value("SELECT list(response[9:11] ORDER BY line) FROM attempts") == [
        "Add",
        "Cou",
    ]


def test_a_row_that_is_now_set_aside_is_dropped(builder, imported, earlier):
    rows = [{"question": "What is 1 + 1?", "answer": 2}, {"question": "Total", "answer": 2}]
    path = builder.write("p.jsonl", rows)
    with earlier():
        imported(problems=path)
    imported(problems=path)
    assert builder.value(IN_USE) == ["What is 1 + 1?"]
