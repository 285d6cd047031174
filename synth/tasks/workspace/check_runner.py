"""Runs check.py in the sandbox. It is passed as text, and so imports nothing of ours.

A checker may start a program that the agent wrote. So its source arrives on standard input and is
never a file, and its own output goes where no other process can write.
"""

import ctypes
import os
import sys
import types

_SET_DUMPABLE = 4


def main() -> None:
    ctypes.CDLL(None).prctl(_SET_DUMPABLE, 0, 0, 0, 0)
    source = sys.stdin.read().removeprefix("\ufeff")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    del sys.argv[0]
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    checker = types.ModuleType("__main__")
    checker.__file__ = sys.argv[0]
    sys.modules["runner"], sys.modules["__main__"] = sys.modules["__main__"], checker
    exec(compile(source, sys.argv[0], "exec"), vars(checker))


if __name__ == "__main__":
    main()
