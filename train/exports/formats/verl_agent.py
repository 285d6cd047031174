"""The files that let verl run a task's episodes with Corrigo's own loop, tools and judge."""

from collections.abc import Sequence

from corrigo.storage.history.manifest import Manifest
from corrigo.train.exports.formats.format import Written
from corrigo.train.exports.formats.verl_files import MATH_VERIFY, reward_files

AGENT_NAME = "tool_agent"
"""verl's own loop for tools. agent.yaml puts Corrigo's in its place."""
ADVICE = (
    f"Beside verl, `pip install math-verify=={MATH_VERIFY}`, put this folder on PYTHONPATH, and "
    "set `actor_rollout_ref.rollout.agent.agent_loop_config_path` to agent.yaml. Corrigo's own "
    "loop then runs the tools and gives the reward."
)
_AGENT = '''\
"""verl's agent loop for version {version} of a Corrigo corpus. Keep corrigo.zip beside it."""

import os
import sys
from functools import cache, partial
from uuid import uuid4

sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "corrigo.zip"))

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput

from corrigo.train.fitting.verl_episodes import VerlEpisodes

# verl makes a new loop for each episode.
_episodes = cache(partial(VerlEpisodes, {task!r}, {verify!r}))


class CorrigoLoop(AgentLoopBase):
    async def run(self, sampling_params, **row):
        episodes = _episodes(self.tokenizer, self.rollout_config.response_length)
        generate = partial(self.server_manager.generate, request_id=uuid4().hex)
        return AgentLoopOutput(metrics={{}}, **await episodes.run(generate, sampling_params, row))
'''


def agent_files(manifest: Manifest, written: Sequence[Written]) -> dict[str, str | bytes]:
    task, verify = (manifest.recipe.get(section) or {} for section in ("task", "verify"))
    return reward_files(manifest, written) | {
        "corrigo_agent.py": _AGENT.format(version=manifest.name, task=task, verify=verify),
        "agent.yaml": f"- name: {AGENT_NAME}\n  _target_: corrigo_agent.CorrigoLoop\n",
    }
