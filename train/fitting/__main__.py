"""A training process. It ends when its standard input closes, so it never outlives its parent."""

import os
import sys
import threading
from pathlib import Path

from corrigo.storage.errors import UserError
from corrigo.synth import plugins
from corrigo.train.fitting.job import Job


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(path: str, *plugin_folders: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import torch

    from corrigo.train.fitting.checkpoints import write_json
    from corrigo.train.fitting.fit import fit

    job = Job.load(Path(path))
    for folder in plugin_folders:
        plugins.search_in(Path(folder))
    try:
        fit(job)
    except (UserError, torch.OutOfMemoryError) as error:
        advice = (
            f"The GPU ran out of memory. In `train.{job.stage}`, lower "
            "`per_device_train_batch_size`; or set `train.lora`, or `train.accelerate: fsdp`."
        )
        write_json(job.status, {"error": str(error) if isinstance(error, UserError) else advice})
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
