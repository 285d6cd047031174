"""Checkpoints to resume from. One counts only once it has its mark, which holds the curriculum."""

import json
import time
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from corrigo.storage.local_files import written_whole
from corrigo.train.curriculum import Curriculum
from corrigo.train.fitting.job import Job

_MARK = "corrigo.json"
_SAVING = {"save_steps", "save_strategy"}
_SHARE_FOR_SAVING = 0.1


class Keeper(TrainerCallback):  # type: ignore[misc]
    """Tells the parent process of each step, and marks each checkpoint."""

    def __init__(self, job: Job, accelerator: Any, curriculum: Curriculum | None) -> None:
        self._job, self._accelerator, self._curriculum = job, accelerator, curriculum
        self._stepped = self._next_save = 0.0

    def resume(self) -> str | None:
        """The newest whole checkpoint, if there is one. The curriculum goes back to its state."""
        marks = self._job.steps.glob(f"checkpoint-*/{_MARK}")
        mark = max(marks, key=lambda path: int(path.parent.name.rpartition("-")[2]), default=None)
        if mark and self._curriculum:
            self._curriculum.restore(json.loads(mark.read_text())["curriculum"])
        return str(mark.parent) if mark else None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            write_json(self._job.status, {"step": state.global_step, "total": state.max_steps})

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.on_train_begin(args, state, control)
        self._stepped = time.monotonic()
        if control.should_save and not self._job.settings.passed_on().keys() & _SAVING:
            # The ranks' clocks differ, and all must save together.
            (control.should_save,) = broadcast_object_list([self._stepped >= self._next_save])

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._accelerator.wait_for_everyone()
        self._next_save = self._stepped + (time.monotonic() - self._stepped) / _SHARE_FOR_SAVING
        if state.is_world_process_zero:
            curriculum = self._curriculum.state() if self._curriculum else None
            folder = self._job.steps / f"checkpoint-{state.global_step}"
            write_json(folder / _MARK, {"curriculum": curriculum})


def write_json(path: Path, value: object) -> None:
    with written_whole(path) as partial:
        partial.write_text(json.dumps(value))
