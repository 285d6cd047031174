"""Run a command, and end it with all that it started once this process's parent is gone.

A process that is killed cannot clean up, so this one does it instead. It is run as a script, as
the leader of a new process group, and imports nothing but the standard library.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_GRACE = 3.0


def main(parent: int, command: list[str]) -> None:
    asked_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: asked_to_stop.append(number))
    try:
        child = subprocess.Popen(command)
        while not asked_to_stop and os.getppid() == parent and child.poll() is None:
            time.sleep(0.05)
        if child.returncode is not None:
            print(f"[exited with status {child.returncode}]", flush=True)
        os.killpg(0, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE)
    except OSError as error:
        print(error, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
