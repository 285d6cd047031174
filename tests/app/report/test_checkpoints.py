from corrigo.report.page import render
from corrigo.storage.history import versions
from tests.app.report.test_page import Page

RIGHT, SLIP, SILENT = "6 * 7 = 42, so \\boxed{42}", "6 * 7 = 44, so \\boxed{44}", "I cannot say."


def test_the_errors_that_grew_are_one_query_and_one_chart(builder):
    for step, responses in ((90, [RIGHT, SILENT, SILENT, RIGHT]), (1000, [RIGHT, SLIP])):
        row = {"question": "What is 6 * 7?", "answer": 42, "responses": responses}
        builder.write(f"step{step}.jsonl", [row])
    builder.build({"attempts": str(builder.folder / "step*.jsonl"), "diagnose": {}, "select": {}})
    assert any("(revision step1000)" in note for note in builder.messages.notes)
    slip = builder.value("SELECT error_type FROM diagnoses")
    trend = builder.sql("SELECT step, error_type, rate, growth FROM error_trend")
    assert [tuple(row.values()) for row in trend] == [
        (90, slip, 0, 0),
        (90, "no_answer", 0.5, 0),
        (1000, slip, 0.5, 0.5),
        (1000, "no_answer", 0, -0.5),
    ]
    page = Page(render(builder.store, versions.resolve(builder.store, "latest")))
    assert "step90 step1000" in page.sections["checkpoints"]
    assert "0% 50.0% +50.0 no answer 50.0% 0% −50.0" in page.sections["checkpoints"]
