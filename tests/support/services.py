"""Real services on loopback, each started and stopped with all that it spawned."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

_T = TypeVar("_T")
BIN = Path(sys.executable).parent
BUCKET = "corpora"
PATIENCE = 300.0
_RAY_TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
# Ray has one switch for both "several nodes" and "use the machine's outward address", which it
# finds by pointing a socket at a public one. This is the `ray` command with only the first.
_RAY = """
from unittest.mock import patch
from ray.scripts.scripts import main
with (
    patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True),
    patch("ray._private.services.node_ip_address_from_perspective", return_value="127.0.0.1"),
):
    main()
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def eventually(found: Callable[[], _T | None], what: str, seconds: float = PATIENCE) -> _T:
    deadline = time.monotonic() + seconds
    while not (value := found()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.2)
    return value


@contextmanager
def exported(variables: Mapping[str, str]) -> Iterator[None]:
    """Afterwards only these are put back: services do not end in the order that they began."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def running(
    command: Sequence[object], log: Path, environment: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(environment or {})},
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        kill_family(process)


def kill_family(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def await_line(process: "subprocess.Popen[bytes]", log: Path, text: str) -> None:
    def said() -> bool:
        ended, output = process.poll() is not None, log.read_text(errors="replace")
        if ended and text not in output:
            raise RuntimeError(f"{process.args!r} ended:\n{output[-3000:]}")
        return text in output

    eventually(said, f"`{text}` in {log}")


@contextmanager
def s3_server(folder: Path) -> Iterator[dict[str, str]]:
    """SeaweedFS with an empty bucket. Gives the environment that points a client at it."""
    import s3fs

    parts = ["master", "volume", "filer", "s3"]
    flags = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    key, secret = "test-key", "test-secret-4c1f"
    user = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "users.json").write_text(json.dumps({"identities": [{**user, "actions": ["Admin"]}]}))
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 'users.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *(f"-{part}.localSocket={folder / part}.sock" for part in ("filer", "s3")),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ENDPOINT_URL_S3": url,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_SESSION_TOKEN": "",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    log = folder / "weed.log"
    with running(command, log) as server, exported(environment):
        await_line(server, log, "Start Seaweed S3 API Server")
        files = s3fs.S3FileSystem(skip_instance_cache=True)
        files.call_s3("create_bucket", Bucket=BUCKET)
        files.pipe_file(f"{BUCKET}/ready", b"The first write waits for a volume.")
        yield environment


@contextmanager
def ray_node(
    folder: Path, address: str, *flags: str, head: bool = False
) -> Iterator["subprocess.Popen[bytes]"]:
    """One `ray start`. Its workers inherit this process's environment, and builds its token."""
    # Even with statistics off, a head with no such file asks cloud metadata addresses where it is,
    # and then reports that statistics are off. An address with no scheme reaches nobody.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        "HOME": str(folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # By default workers yield to every other process, and would be timed waiting for them.
        "RAY_worker_niceness": "0",
        "PYTHONUNBUFFERED": "1",
    }
    role = [f"--address={address}"]
    if head:
        port = address.rpartition(":")[2]
        role = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"]
    command = [
        *(sys.executable, "-c", _RAY, "start", "--block", "--disable-usage-stats"),
        *("--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"),
        *("--node-ip-address=127.0.0.1", "--dashboard-agent-listen-port=0", *role, *flags),
    ]
    log = folder / f"node-{time.monotonic_ns()}.log"
    with exported(_RAY_TOKEN), running(command, log, environment) as node:
        await_line(node, log, "Ray runtime started")
        yield node
