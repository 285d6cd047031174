import socket

import pytest

import corrigo
from corrigo.storage.errors import UserError
from corrigo.synth.tools.sandbox import bubblewrap as sandbox
from tests.support.tooling import (
    ANSWER,
    BROKEN,
    MENDED,
    QUESTION,
    block,
    needs_sandbox,
    output,
    traceback,
)

ERROR = traceback(BROKEN, 1)


def live(builder, samples=1, **tools):
    problems = builder.write("p.jsonl", [{"question": QUESTION, "answer": "54"}])
    return {"problems": problems, "task": {"tools": tools}, "generate": {"samples": samples}}


@needs_sandbox
def test_code_that_runs_away_or_reaches_out_fails_and_the_build_goes_on(builder, tmp_path):
    (file := tmp_path / "private.txt").write_text("the test's own words")
    with socket.create_server(("127.0.0.1", 0)) as server:
        codes = [
            "while True: pass",
            "bytearray(1 << 30)",
            "while True: print('x' * 1000)",
            f"print(open({str(file)!r}).read())",
            f"import socket; socket.create_connection({server.getsockname()!r}, 1)",
            MENDED,
        ]
        builder.build(
            live(builder, len(codes), seconds=1, memory_mb=256),
            policy=lambda request: ANSWER if request.prefix else block(codes[request.sample]),
        )
    rows = builder.sql("SELECT turns[1].kind AS kind, response FROM attempts ORDER BY sample_index")
    assert [row["kind"] for row in rows] == ["error"] * 5 + ["continuation"]
    assert all(len(row["response"]) < 2500 and "own words" not in row["response"] for row in rows)


@needs_sandbox
def test_a_failed_rollout_is_rolled_back_and_becomes_a_recovery_prompt(builder):
    def policy(request):
        if not request.prefix:
            return f"Subtract.\n{block(BROKEN)}"
        if request.prefix.endswith(output(54)):
            return ANSWER
        return "I give up." if request.purpose == "plain" else block(MENDED)

    recipe = live(builder, 2) | {"diagnose": {}, "correct": {}}
    builder.build(recipe, policy=policy)
    assert builder.sql("SELECT outcome, method FROM rollbacks WHERE method IS NOT NULL") == [
        {"outcome": "shallow", "method": "retry_call"}
    ]
    masks = builder.sql("SELECT method, [s.train FOR s IN segments] AS train FROM sft ORDER BY 1")
    assert masks == [
        {"method": "recover", "train": [False, False, True, True, False, True]},
        {"method": "retry_call", "train": [True, True, False, True]},
    ]
    assert not builder.build(recipe, policy=policy).changed and not builder.policy.requests
    (row,) = corrigo.open(builder.corpus).dataset("trl-grpo", view="recovery_prompts")
    assert [(m["role"], m["content"]) for m in row["prompt"][1:]] == [
        ("assistant", f"Subtract.\n{block(BROKEN)}"),
        ("user", output(ERROR)),
    ]
    assert "```python" in row["prompt"][0]["content"] and row["answer"] == "54"


def chat(*messages):
    return [{"role": role, "content": text} for role, text in [("user", QUESTION), *messages]]


def calling(code):
    function = {"name": "python", "arguments": {"code": code}}
    return {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}


IMPORTED = [
    f"{block(BROKEN)}{output(ERROR)}Oops.\n{block(MENDED)}{output(54)}{ANSWER}",
    chat(
        *[("code", BROKEN), ("execution", ERROR), ("text", "Oops.")],
        *[("code", MENDED), ("execution", "54"), ("text", ANSWER)],
    ),
    chat(
        *[("assistant", f"<execute>\n{BROKEN}\n</execute>"), ("user", f"Observation:\n{ERROR}")],
        *[("assistant", f"<execute>\n{MENDED}\n</execute>"), ("user", "Observation:\n54")],
        ("assistant", "<solution> 54 </solution>"),
    ),
    [
        *(*chat(), calling(BROKEN), {"role": "tool", "content": ERROR}),
        *(calling(MENDED), {"role": "tool", "content": "54"}),
        {"role": "assistant", "content": ANSWER},
    ],
]


def test_imported_traces_are_purified_with_no_model_and_no_sandbox(builder, monkeypatch):
    monkeypatch.setattr(sandbox, "obstacle", lambda: "bubblewrap is not installed")
    responses = [*IMPORTED, f"{block(BROKEN)}{output(ERROR)}So \\boxed{{9}}."]
    rows = [{"question": QUESTION, "answer": "54", "response": r} for r in responses]
    correct = {"methods": ["rollback"], "per_problem": 5}
    builder.build({"attempts": builder.write("a.jsonl", rows), "correct": correct})
    outcomes = builder.sql("SELECT outcome, gate FROM rollbacks ORDER BY outcome DESC")
    assert [tuple(row.values()) for row in outcomes] == [("shallow", None)] * 4 + [
        ("left alone", "answer")
    ]
    for row in builder.sql("SELECT segments FROM corrections"):
        text = "".join(segment["text"] for segment in row["segments"])
        assert "sold = 30" in text and "Error" not in text and "Oops" not in text
    prompts = corrigo.open(builder.corpus).dataset("verl-rl", view="recovery_prompts")
    assert len({row["extra_info"]["index"] for row in prompts}) == len(prompts) == 4
    for row in prompts:
        assert row["prompt"][-1]["role"] != "assistant" and ERROR in row["prompt"][-1]["content"]


def test_a_build_with_tools_and_no_sandbox_is_refused_unless_it_opts_out(builder, monkeypatch):
    monkeypatch.setattr(sandbox, "obstacle", lambda: "bubblewrap is not installed")
    with pytest.raises(UserError, match="needs a sandbox"):
        builder.build(live(builder), policy=lambda _: ANSWER)
    assert not builder.corpus.exists()
    builder.build(live(builder, allow_unsandboxed=True), policy=lambda _: ANSWER)
    assert "your files and network" in builder.messages.warnings[0]


def test_a_method_that_runs_code_needs_tools(builder):
    recipe = live(builder) | {"task": {}, "correct": {"methods": ["retry_call"]}}
    with pytest.raises(UserError, match=r"task: \{tools"):
        builder.build(recipe, policy=lambda _: ANSWER)
