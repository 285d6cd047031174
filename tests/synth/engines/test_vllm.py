import asyncio
import json
import subprocess
import sys
import time
from contextlib import closing

import pytest
from pydantic import ValidationError

from corrigo.pipelines.models import Models
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError
from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.protocol import Request
from corrigo.synth.engines.vllm import backend
from corrigo.synth.engines.vllm.process import Launch
from corrigo.synth.engines.vllm.settings import VllmSettings
from corrigo.synth.tasks.task import chat
from tests.support import fake_vllm


@pytest.fixture
def starts(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return fake_vllm.install(tmp_path, monkeypatch)


@pytest.fixture
def model(tmp_path):
    def make(name, **settings):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        for file in ("config.json", "model.safetensors"):
            (folder / file).write_text(json.dumps({"name": name}))
        return {"engine": "vllm", "model": str(folder), **settings}

    return make


@pytest.fixture
def models(tmp_path):
    def make(**roles):
        recipe = Recipe.model_validate({"problems": "none.jsonl", **roles})
        return closing(Models(recipe, Journal(open_store(tmp_path / "corpus"))))

    return make


def ask(text="2 + 2?"):
    return Request(messages=chat(text), purpose="test")


def stage(models, work):
    async def run():
        async with models.open("stage") as engines:
            return await work(**engines)

    return asyncio.run(run())


def test_a_server_outlives_a_stage_and_not_the_build(starts, model, models):
    with models(policy=model("small")) as build:
        stage(build, lambda policy: asyncio.sleep(0))
        assert starts() == []
        for text in ("one", "two"):
            assert "says" in stage(build, lambda policy, t=text: policy.complete(ask(t))).text
        (start,) = starts()
        assert fake_vllm.running(start) == start["pids"]
    assert fake_vllm.running(start) == []
    assert start["arguments"][start["arguments"].index("--host") + 1] == "127.0.0.1"


def test_a_server_ends_when_corrigo_is_killed(starts, model):
    code = f"""
import asyncio, time
from corrigo.synth.engines.vllm.settings import VllmSettings
from corrigo.synth.engines.protocol import Request
from corrigo.synth.tasks.task import chat
from corrigo.synth.engines.choice import open_engine
backend = open_engine(VllmSettings(**{model("small")!r}))
print(asyncio.run(backend.complete(Request(messages=chat("hi"), purpose="test"))).text, flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as corrigo:
        said = corrigo.stdout.readline()
        corrigo.kill()
    assert b"says" in said
    deadline = time.monotonic() + 60
    while fake_vllm.running(starts()[0]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert fake_vllm.running(starts()[0]) == []


@pytest.mark.parametrize(
    ("name", "settings", "shown"),
    [
        ("too-big", {}, "stopped while starting(?s:.*)CUDA out of memory(?s:.*)status 1"),
        ("crashes", {}, "illegal memory access"),
        ("hangs", {"start_timeout": 0.5}, "not ready within `start_timeout`"),
    ],
)
def test_a_server_that_fails_shows_its_log(starts, model, models, name, settings, shown):
    with models(policy=model(name, **settings)) as build, pytest.raises(UserError, match=shown):
        stage(build, lambda policy: policy.complete(ask()))
    assert not any(map(fake_vllm.running, starts()))


async def policy_teacher_policy(policy, teacher):
    async def method(number):
        for turn, engine in enumerate((policy, teacher, policy)):
            await engine.complete(ask(f"{number} {turn}"))

    await asyncio.gather(*map(method, range(50)))


def test_models_on_one_gpu_take_turns_in_groups(starts, model, models):
    with models(policy=model("small", concurrency=4), teacher=model("large")) as build:
        assert build.window >= 10_000
        stage(build, policy_teacher_policy)
    assert [(s["model"], s["beside"]) for s in starts()] == [
        ("small", []),
        ("large", []),
        ("small", []),
    ]


def test_models_on_gpus_of_their_own_run_side_by_side(starts, model, models, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    teacher = model("large", gpus=[1, 2], tensor_parallel_size=2)
    with models(policy=model("small", gpus=[0]), teacher=teacher) as build:
        stage(build, policy_teacher_policy)
    assert [(s["gpus"], s["beside"]) for s in starts()] == [("4", []), ("5,7", ["small"])]


def test_an_adapter_is_served_on_its_base_model(starts, model, models, tmp_path):
    base, adapter = model("small")["model"], tmp_path / "tuned, twice"
    adapter.mkdir()
    (adapter / "adapter_model.safetensors").write_text("weights")
    (adapter / "adapter_config.json").write_text(
        json.dumps({"base_model_name_or_path": base, "r": 24})
    )
    with models(policy={"engine": "vllm", "model": str(adapter)}) as build:
        reply = stage(build, lambda policy: policy.complete(ask()))
    arguments = starts()[0]["arguments"]
    module = json.loads(arguments[arguments.index("--lora-modules") + 1])
    assert arguments[:2] == ["serve", base]
    assert arguments[arguments.index("--max-lora-rank") + 1] == "32"
    assert module["path"] == str(adapter) and reply.text.startswith(module["name"])


def test_the_fingerprint_covers_what_changes_the_text_and_nothing_else(starts, model, tmp_path):
    def fingerprint(**settings):
        return VllmSettings(**{**small, **settings}).identify().fingerprint

    small = model("small")
    first = fingerprint()
    assert fingerprint(tensor_parallel_size=2, args=["--enforce-eager"]) == first
    assert fingerprint(args=["--quantization=fp8"]) == fingerprint(args=["--quantization", "fp8"])
    assert fingerprint(args=["--quantization=fp8"]) != first
    (tmp_path / "small" / "model.safetensors").write_text("trained")
    assert fingerprint() != first


def test_a_missing_vllm_says_how_to_get_it(model, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(UserError, match="make gpu"):
        VllmSettings(**model("small")).identify()


@pytest.mark.parametrize(
    "settings",
    [{"args": ["--host", "::"]}, {"args": ["--api_key=x"]}, {"gpus": [0], "data_parallel_size": 2}],
)
def test_settings_that_could_not_work_are_refused(settings):
    with pytest.raises(ValidationError):
        VllmSettings(model="owner/name", **settings)


def test_a_model_in_this_process_takes_turns_with_a_server(starts, model, models, monkeypatch):
    monkeypatch.setattr(backend, "_IDLE", 0.05)
    events = []

    async def work(policy):
        await policy.complete(ask("one"))
        async with backend.gpu_turn(Launch(("prm",), (0,), 0.25), lambda: events.append("unload")):
            events.append(fake_vllm.running(starts()[0]))
            waiting = asyncio.create_task(policy.complete(ask("two")))
            await asyncio.sleep(0.3)
            events.append(len(starts()))
        await waiting

    with models(policy=model("small")) as build:
        stage(build, work)
    assert events == [[], 1, "unload"] and len(starts()) == 2
