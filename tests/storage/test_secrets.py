import json

import pytest

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.history.comparison import compare
from corrigo.storage.secrets import without_secrets
from tests.support.server import Raw, ScriptedServer

TAIL = "aB3dE6gH9jK2mN5pQ8sT1vW4"
KEYS = [f"hf_{TAIL}", f"gsk_{TAIL}", "hf_abcdefgh", f"new_{TAIL}", f"a{'0f' * 16}", f"AIza{TAIL}"]
POLICY = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}


def refusal(policy, changes=()):
    with pytest.raises(UserError) as caught:
        load_recipe({"policy": policy}, changes=changes, building=False)
    return str(caught.value)


@pytest.mark.parametrize("key", KEYS)
def test_a_key_in_place_of_its_variable_is_refused_unseen(key):
    message = refusal({**POLICY, "api_key_env": key})
    assert "not the key itself" in message and key not in message


@pytest.mark.parametrize("name", ["MY_KEY", "hf_token", "HUGGINGFACEHUB_API_TOKEN", "groq_key_2"])
def test_a_variable_need_not_be_set(name):
    recipe = load_recipe({"policy": {**POLICY, "api_key_env": name}}, building=False)
    assert without_secrets(recipe.model_dump(mode="json"))["policy"]["api_key_env"] == name


def test_a_mistake_near_a_secret_does_not_quote_it():
    messages = [
        refusal({**POLICY, "extra_body": "api_key=opensesame"}),
        refusal({**POLICY, "api_key_env": ["opensesame"]}),
        refusal({**POLICY, "base_url": "me:opensesame@127.0.0.1/v1"}),
        refusal([{**POLICY, "extra_body": {"api_key": "opensesame"}}]),
        refusal(POLICY, ["policy.extra_body.api_key=[opensesame"]),
    ]
    assert [message for message in messages if "opensesame" in message] == []


def test_only_secrets_are_taken_from_a_recipe():
    def recipe(by_name, by_shape):
        body = {"apiKey": by_name, "headers": {"Authorization": by_name}, "user": by_shape}
        body |= {"gateway_key": by_name, "my_token": by_name}
        body |= {"top_k": 20, "stop_token": "<end>", "prompt_cache_key": "maths"}
        flags = ["--hf-token", by_name, f"--hf-token={by_name}", "--code-revision", "3f" * 20]
        return {
            "policy": {"extra_body": body, "args": flags, "revision": "3f" * 20},
            "train": {"sft": {"hub_token": by_name, "eos_token": "<end>"}},
            "checks": {"secret": "true"},
        }

    assert without_secrets(recipe("opensesame", TAIL)) == recipe("[key]", "[key]")


def test_a_key_in_extra_body_is_sent_and_never_stored_or_shown(builder):
    def script(call):
        refused = status == 401 or "3 + 3" in call.prompt
        return Raw({"detail": [{"input": call.body}]}, status) if refused else "5"

    secret, status = 'open"sesame', 422
    rows = [{"question": f"What is {n} + 3?", "answer": n + 3} for n in (2, 3)]
    with ScriptedServer(script) as server:
        policy = {"model": "m", "base_url": server.url, "extra_body": {"api_key": secret}}
        recipe = {"problems": builder.write("p.jsonl", rows), "policy": policy, "generate": {}}
        builder.build(recipe)
        status = 401
        with pytest.raises(UserError, match="API key") as caught:
            builder.build(recipe)
    assert server.calls[0].body["api_key"] == secret
    stored = [builder.store.read(file.path) for file in builder.store.list("")]
    assert not any(b"sesame" in data for data in stored)
    causes = json.dumps(builder.sql("SELECT cause FROM failures"))
    assert "[key]" in causes and "sesame" not in causes + str(caught.value)


def test_a_key_in_an_old_manifest_is_not_shown_by_diff(builder):
    builder.build({"problems": builder.write("p.jsonl", [{"question": "2 + 3?", "answer": 5}])})
    new = versions.resolve(builder.store)
    old = new.model_copy(update={"recipe": {**new.recipe, "policy": {"api_key_env": KEYS[0]}}})
    assert compare(builder.store, old, new).recipe == {"policy": ({"api_key_env": "[key]"}, None)}
