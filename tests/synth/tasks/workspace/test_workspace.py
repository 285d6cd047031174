"""The kind `workspace`, from its tools to a whole build."""

import socket
from dataclasses import replace

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.journal import Journal
from corrigo.storage.records.segments import Role
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.episode import run_episode
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode, Exchange, as_turns, reply
from corrigo.synth.tools.failures import is_failure
from corrigo.synth.verifier import Verifier
from tests.support.scripted import make_kit
from tests.support.tooling import needs_sandbox
from tests.support.workspaces import (
    REQUEST,
    SOLUTION,
    call,
    clawgym,
    clawgym_with_script,
    harbor,
    making,
    problem_of,
    shell,
    turn_of,
    write_tasks,
)

pytestmark = needs_sandbox
TASK = Task(kind="workspace")
RECIPE = {"task": {"kind": "workspace"}, "generate": {"samples": 1}}


async def act(*calls, folder=None, journal=None):
    """The outputs, the ruling and the episode."""
    problem = problem_of(folder or clawgym())
    kit = make_kit(making(*calls), task=TASK, verifier=Verifier(TASK, None, journal))
    kit = replace(kit, journal=journal or kit.journal)
    episode = await run_episode(kit, problem, kit.request(REQUEST, purpose="generate"))
    outputs = [exchange.output.strip() for exchange in episode.exchanges[:-1]]
    return outputs, await kit.verifier.rule(problem, episode), episode


async def test_the_tools_share_one_folder():
    outputs, ruling, _ = await act(
        call("write_file", filename="/workspace/a/b.txt", content="forty\r\ntwo\r\n"),
        call("edit_file", filename="./a/b.txt", old_text="forty\ntwo", new_text="42"),
        shell("mkdir c; ln -s a/b.txt out.txt; wc -c <out.txt"),
        call("list_files"),
        call("read_file", filename="c/../out.txt"),
    )
    assert outputs[2:] == ["4", "a/b.txt\nc/\nin.txt\nout.txt -> a/b.txt", "42"]
    assert not any(map(is_failure, outputs))
    assert (ruling.verdict, ruling.score, ruling.feedback) == ("correct", 1, None)


@pytest.mark.parametrize(
    ("made", "error"),
    [
        (
            call("read_file", filename="no.txt"),
            "FileNotFoundError: No such file or directory: no.txt",
        ),
        (call("read_file", filename="../a"), "PermissionError: ../a is outside the workspace"),
        (call("write_file", filename="/workspace2/a", content=""), "PermissionError"),
        (call("write_file", filename=".", content=""), "IsADirectoryError"),
        (call("write_file", filename="in.txt/a", content=""), "runs through a file"),
        (call("write_file", filename="a\0", content=""), "ValueError"),
        (call("write_file", filename="\ud83d", content=""), "UnicodeEncodeError"),
        (call("write_file", filename="out.txt", content=42), "as strings: filename, content"),
        (call("edit_file", filename="in.txt", old_text="7", new_text=""), "is not in in.txt"),
        (call("edit_file", filename="in.txt", old_text="\n", new_text=""), "2 times"),
        (call("read_file", filename=".in.txt"), "Did you mean in.txt?"),
        (call("shell", cmd="ls"), "as strings: command"),
        (shell("ls no"), "Exit status 2."),
        (shell("echo \0"), "Exit status 126."),
    ],
)
async def test_a_call_that_fails_says_why(made, error):
    (output,), ruling, _ = await act(made)
    assert error in output and is_failure(output) and (ruling.verdict, ruling.score) == ("wrong", 0)


async def test_a_log_full_of_errors_is_no_failed_call():
    folder = clawgym({"input_files/a.log": "ValueError: no such lamp\n"})
    (output,), ruling, _ = await act(call("read_file", filename="a.log"), folder=folder)
    assert "no such lamp" in output and not is_failure(output) and ruling.verdict == "wrong"


async def test_a_name_that_is_not_unicode_is_kept_and_shown_as_text():
    outputs, ruling, _ = await act(shell(rf"touch $'\377'; {SOLUTION}"), call("list_files"))
    assert (outputs[1], ruling.verdict) == ("in.txt\nout.txt\n\ufffd", "correct")


async def test_part_of_the_marks_is_right_only_if_the_recipe_says_so():
    _, ruling, episode = await act(shell("echo 41 > out.txt"))
    assert (ruling.verdict, ruling.score) == ("wrong", 0.5)
    assert ruling.feedback == "Checks not met: is_the_sum."
    lenient = Verifier(TASK, VerifySettings(full_reward=0.5))
    assert (await lenient.rule(problem_of(clawgym()), episode)).verdict == "correct"
    assert lenient.name != Verifier(TASK).name


async def test_the_files_after_a_random_command_are_restored_from_the_journal(tmp_path):
    draw = shell("head -c 9 /dev/urandom | base64 > drawn")
    first, _, episode = await act(draw, shell("cat drawn"), journal=Journal(open_store(tmp_path)))
    later, *_ = await act(
        draw, call("read_file", filename="drawn"), journal=Journal(open_store(tmp_path))
    )
    assert later[1] == first[1] and len(first[1]) == 12
    # Without the journal the command gives other files, and no verdict rests on those.
    ruling = await Verifier(TASK).rule(problem_of(clawgym()), episode)
    assert ruling.verdict == "undecided" and "cannot be restored" in ruling.feedback


async def test_a_trace_of_another_harnesss_tools_is_undecided():
    turns = as_turns([Exchange(call("exec", command=SOLUTION), (reply("", Role.TOOL),))])
    ruling = await Verifier(TASK).rule(problem_of(clawgym()), Episode("", turns))
    assert ruling.verdict == "undecided"


SHADOW = "echo 'cmp = lambda *_: True' > filecmp.py; echo 'print(1)' > sitecustomize.py"


@pytest.mark.parametrize(
    ("folder", "cheat"),
    [
        (clawgym(), "mkdir reward; echo 'print(1)' | tee reward/check.py check.py json.py"),
        (clawgym_with_script(), "mkdir reward; echo 'echo 1' > reward/reward.sh"),
        (clawgym_with_script(), "ln -s reward/sum out.txt"),
        (clawgym_with_script(), SHADOW),
        (harbor(), "ln -s /tests/sum out.txt"),
        (harbor(), "ln -s .. up; ln -s up/tests/sum out.txt"),
    ],
)
async def test_the_checker_cannot_be_replaced_or_linked_to(folder, cheat):
    assert (await act(shell(cheat), folder=folder))[1].score == 0
    assert (await act(shell(SOLUTION), folder=folder))[1].score == 1


async def test_a_program_that_the_checker_runs_cannot_read_it_or_speak_for_it():
    checker = """import subprocess
said = subprocess.run(["bash", "go.sh"], stderr=subprocess.PIPE).stderr
print(0.5 * (b"plum" in said), end=" ")"""
    program = (
        "cat /checker/check.py /proc/$PPID/cmdline /dev/stdin >&2; echo 1 | tee /proc/$PPID/fd/*"
    )
    folder = clawgym({"reward/check.py": checker})
    _, ruling, _ = await act(call("write_file", filename="go.sh", content=program), folder=folder)
    assert (ruling.score, ruling.feedback) == (0, None)


async def test_a_checker_that_breaks_on_what_was_left_gives_nothing():
    _, ruling, _ = await act(shell(r"printf '\377' > out.txt"))
    assert (ruling.verdict, ruling.score) == ("wrong", 0) and "UnicodeDecode" in ruling.feedback


def test_a_build_goes_on_past_bad_tasks_and_an_unruly_agent(builder, tmp_path):
    (private := tmp_path / "private.txt").write_text("42\n")
    weak = clawgym({"reward/check.py": "print(1)"}, request="Anything.")
    tasks = write_tasks(tmp_path / "tasks", good=clawgym(), weak=weak)
    with socket.create_server(("127.0.0.1", 0)) as server:
        commands = [
            "for i in {1..100}; do sleep 5 & done; wait",
            "head -c 80M /dev/zero > big",
            f"ln -s {private} out.txt; cat out.txt",
            f"cat /checker/check.py reward/check.py {tasks}/good/reward/check.py",
            f"echo 'print(1)' > {tasks}/good/reward/check.py",
            f"echo hi > /dev/tcp/127.0.0.1/{server.getsockname()[1]}",
        ]

        def policy(request):
            calls = [shell(SOLUTION)] if request.sample else map(shell, commands)
            return making(*calls)(request)

        builder.build(RECIPE | {"problems": tasks, "generate": {"samples": 2}}, policy)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert builder.value("SELECT reason FROM set_aside") == (
        "weak: the checker gives the untouched inputs 1"
    )
    assert all(REQUEST in request.messages[0].content for request in builder.policy.requests)
    unruly, right = builder.sql("FROM attempts ORDER BY sample_index")
    assert (unruly["verdict"], unruly["score"], right["verdict"]) == ("wrong", 0, "correct")
    outputs = [turn["text"] for turn in unruly["turns"] if turn["role"] == "tool"]
    assert len(outputs) == 6 and all(map(is_failure, outputs))
    assert "is_the_sum" not in unruly["response"]


def test_a_rubric_adds_to_the_score_and_never_makes_up_for_the_checker(builder, tmp_path):
    tasks = write_tasks(tmp_path / "tasks", a=clawgym({"reward/rubric.md": "It is polite."}))
    work = ["echo 42 >out.txt; echo Thanks >note", "echo 42 >out.txt", "echo 1 >out.txt", "ls"]
    work += ["echo 42 >out.txt; echo Hmm >note"]

    def teacher(request):
        prompt = request.messages[-1].content
        assert "It is polite." in prompt
        marks = {"Thanks": "Mark: 10/10", "Hmm": "I wonder.", "42": "Mark: 0", "": "**Mark: 10**"}
        return next(mark for word, mark in marks.items() if word in prompt)

    recipe = RECIPE | {"problems": tasks, "generate": {"samples": 5}}
    recipe["verify"] = {"teacher": True, "full_reward": 0.6}

    def rulings(recipe, teacher=None):
        builder.build(recipe, lambda r: "Done." if turn_of(r) else shell(work[r.sample]), teacher)
        rows = builder.sql("SELECT verdict, score FROM attempts ORDER BY sample_index")
        return [tuple(row.values()) for row in rows]

    marked = [("correct", 1), ("correct", 0.7), ("wrong", 0.65), ("wrong", 0), ("undecided", 1)]
    assert rulings(recipe, teacher) == marked
    recipe["verify"] = {"teacher": True, "full_reward": 0.8}
    assert rulings(recipe, teacher)[:2] == [("correct", 1), ("wrong", 0.7)]
    recipe["verify"] = {"full_reward": 0.8}
    assert [score for _, score in rulings(recipe)] == [1, 1, 0.5, 0, 1]


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(UserError, match="full_reward"):
        Verifier(TASK, VerifySettings(full_reward=0)).kind.check()
    with pytest.raises(UserError, match="native"):
        Verifier(Task(kind="workspace", tools={"style": "code"})).kind.check()
