"""The system calls that sandboxed code may not make, as a BPF program for bubblewrap.

Resource limits are not enough. Root ignores the one on processes, each new process would get the
memory limit afresh, and memory files and System V segments do not count towards it. A shell
must fork, so its sandbox gives up root and watches the memory of all its processes together.
"""

import errno
import struct

MACHINES = ("x86_64", "aarch64")
_ARCHITECTURE = (0xC000003E, 0xC00000B7)
_CLONE, _CLONE3 = (56, 220), 435
_FORKS = {"fork": (57, None), "vfork": (58, None)}
_DENIED = {
    "unshare": (272, 97),
    "setns": (308, 268),
    # A network namespace does not hold every kind of socket: a virtual machine's reach its host.
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    # The user's key ring is inherited across namespaces.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "syslog": (103, 116),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _FLAGS_AT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_X32_CALLS, _CLONE_THREAD, _NEW_NAMESPACES = 0x40000000, 0x10000, 0x7E020000


def program(machine: str, *, forks: bool = False) -> bytes:
    """An instruction is an operation, how many to skip if true and if false, and an operand."""
    column = MACHINES.index(machine)
    deny = (_RETURN, 0, 0, _FAIL | errno.EPERM)
    instructions = [
        *((_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, _ARCHITECTURE[column]), deny),
        *((_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _X32_CALLS), deny),
        # A filter cannot see the flags of clone3. Told that it is absent, libc uses clone.
        *((_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)),
    ]
    for numbers in (_DENIED if forks else _FORKS | _DENIED).values():
        if (number := numbers[column]) is not None:
            instructions += [(_IF_EQUAL, 0, 1, number), deny]
    allowed = (_IF_ANY_BIT, 0, 1, _NEW_NAMESPACES) if forks else (_IF_ANY_BIT, 1, 0, _CLONE_THREAD)
    instructions += [
        (_IF_EQUAL, 0, 3, _CLONE[column]),
        *((_LOAD, 0, 0, _FLAGS_AT), allowed, deny),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in instructions)
