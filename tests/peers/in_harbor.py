"""Load exported tasks as Harbor does before a run. It starts no container."""

import json
from pathlib import Path

from harbor.environments.definition import require_agent_environment_definition
from harbor.models.task.task import Task

found = []
for folder in sorted(Path("harbor/train").iterdir()):
    task = Task(folder)
    require_agent_environment_definition(task.paths.environment_dir)
    found.append(
        {
            "valid": Task.is_valid_dir(folder),
            "instruction": task.instruction.strip(),
            "workdir": task.config.environment.workdir,
            "solved": task.paths.discovered_solve_path is not None,
        }
    )
Path("result.json").write_text(json.dumps(found))
