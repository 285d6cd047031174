"""A corpus on S3, through fsspec. It needs no rename and no append, only a conditional write."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, NoCredentialsError, PartialCredentialsError
from s3fs import S3FileSystem

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.stores.files import Appender, File
from corrigo.storage.stores.resending import ResendingAppender

# DuckDB reads `*?[` as a glob, and an `@` would bring a key into manifests and logs.
_LOCATION = re.compile(r"[A-Za-z0-9][\w.-]*(/(?!\.\.?(/|$))[^/*?\[\]@#\\]+)*")
_SHARD = re.compile(r".*/[0-9a-f]{64}\.parquet")
_CONFLICT_TRIES = 8


class S3Store:
    """The endpoint and the credentials come from where AWS's own tools look for them."""

    local = None

    def __init__(self, location: str) -> None:
        self._root = location.rstrip("/")
        if not _LOCATION.fullmatch(self._root):
            raise UserError(
                "--corpus: write s3://bucket/prefix, with no empty part and none of * ? [ ] @ #. "
                "Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, never in the address."
            )
        self._bucket, _, prefix = self._root.partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._files = _Files(
            use_listings_cache=False,
            skip_instance_cache=True,
            # DuckDB asks for just the columns that it needs. By default 50 MB would follow each.
            default_block_size=1 << 18,
        )
        self._appending: dict[str, ResendingAppender] = {}

    def __str__(self) -> str:
        return f"s3://{self._root}"

    def url(self, path: str) -> str:
        return f"{self}/{path}"

    def filesystem(self) -> Any:
        return self._files

    def holds(self, local: Path) -> bool:
        return False

    def exists(self, path: str) -> bool:
        try:
            with self._explained():
                self._files.info(self.url(path))
        except FileNotFoundError:
            return False
        return True

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes:
        if length == 0:
            return b""
        if (appender := self._appending.get(path)) and not appender.closed:
            return appender.read(start, length)
        span = {"start": start, "end": start + length} if length >= 0 else {}
        with self._explained():
            try:
                # With more concurrency s3fs would first ask for the size, which can change.
                data: bytes = self._files.cat_file(self.url(path), max_concurrency=1, **span)
                return data if span else data[start:]
            except OSError as error:
                if _code(error) == "InvalidRange":
                    return b""
                raise

    def list(self, folder: str) -> list[File]:
        # s3fs's own listings take a missing bucket for an empty one.
        page = {"Bucket": self._bucket, "Prefix": self._prefix + (f"{folder}/" if folder else "")}
        files = []
        while True:
            with self._explained():
                reply = self._files.call_s3("list_objects_v2", **page)
            files += [
                File(o["Key"].removeprefix(self._prefix), o["Size"], o["LastModified"].timestamp())
                for o in reply.get("Contents", ())
                if not o["Key"].endswith("/")
            ]
            if not reply.get("IsTruncated"):
                return sorted(files, key=lambda file: file.path)
            page["ContinuationToken"] = reply["NextContinuationToken"]

    def write(self, path: str, data: bytes) -> None:
        with self._explained():
            self._files.pipe_file(self.url(path), data)

    def create(self, path: str, data: bytes) -> bool:
        with self._explained():
            for tries in range(_CONFLICT_TRIES):
                try:
                    self._files.pipe_file(self.url(path), data, mode="create")
                    return True
                except OSError as error:
                    # s3fs raises FileExistsError only for AWS's wording of this refusal.
                    if _code(error) == "PreconditionFailed":
                        # If the reply to our own write was lost, it is the retry that is refused.
                        return self.read(path) == data
                    if _code(error) != "ConditionalRequestConflict":
                        raise
                    time.sleep(0.1 * 2**tries)
        raise CorrigoError(f"Other writers keep {self.url(path)} busy. Try again.")

    def copy(self, source: str, path: str) -> None:
        with self._explained():
            self._files.call_s3(
                "copy_object", **self._object(path), CopySource=self._object(source)
            )

    def delete(self, path: str) -> None:
        paths = [file.path for file in self.list(path)] or [path]
        with self._explained():
            self._files.rm([self.url(path) for path in paths])

    def remove_if_empty(self, folder: str) -> None:
        """There are no folders, only names with slashes."""

    def appender(self, path: str) -> Appender:
        held = self.read(path) if self.exists(path) else b""
        self._appending = {name: a for name, a in self._appending.items() if not a.closed}
        self._appending[path] = ResendingAppender(held, lambda data: self.write(path, data))
        return self._appending[path]

    def _object(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (NoCredentialsError, PartialCredentialsError):
            raise UserError(
                f"There are no credentials for {self}. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None
        except PermissionError as error:
            raise UserError(
                f"{self} refuses these credentials ({_code(error) or error}). Check the key, and "
                "that it may list, read, write and delete there."
            ) from None
        except FileNotFoundError as error:
            if _code(error) != "NoSuchBucket":
                raise
            raise UserError(f"There is no bucket `{self._bucket}`. Create it first.") from None
        except (BotoCoreError, OSError) as error:
            raise CorrigoError(
                f"Cannot use {self}: {error}. For a server other than AWS, set AWS_ENDPOINT_URL."
            ) from None


class _Files(S3FileSystem):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._shards: dict[str, Any] = {}

    async def _info(self, path: str, *args: Any, **options: Any) -> Any:
        """DuckDB asks several times for each shard of each query, and a shard never changes."""
        name = self._strip_protocol(path)
        if not _SHARD.fullmatch(name):
            return await super()._info(path, *args, **options)
        if name not in self._shards:
            self._shards[name] = await super()._info(path, *args, **options)
        return self._shards[name]


def _code(error: OSError) -> str | None:
    response = getattr(error.__cause__, "response", None) or {}
    code: str | None = response.get("Error", {}).get("Code")
    return code
