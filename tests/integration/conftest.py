import shutil
import uuid

import httpx
import pytest

from benchmarks.serving import prefect_up
from tests.support.services import BUCKET, exported, s3_server


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "integration":
            item.add_marker(pytest.mark.integration)


class Prefect:
    def __init__(self, url):
        self._client = httpx.Client(base_url=url, timeout=60, trust_env=False)

    def post(self, route, **body):
        return self._client.post(route, json=body).raise_for_status().json()

    def get(self, route):
        return self._client.get(route).raise_for_status().json()

    def all(self, kind, **filters):
        """Flow runs, task runs, logs, artifacts or deployments."""
        found = []
        while page := self.post(f"{kind}/filter", offset=len(found), **filters):
            found += page
        return found

    def stages(self, run):
        runs = self.all("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run["id"]]}})
        return {stage["name"]: stage for stage in sorted(runs, key=lambda r: r["created"])}

    def of_run(self, kind, run):
        return self.all(kind, **{kind: {"flow_run_id": {"any_": [run["id"]]}}})


@pytest.fixture(scope="session")
def prefect():
    """A real `prefect server start`, to which every command in the tests then reports."""
    with prefect_up() as environment, exported(environment):
        yield Prefect(environment["PREFECT_API_URL"])


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    pytest.importorskip("s3fs", reason="S3 needs the `s3` extra: pip install '.[s3]'")
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on the PATH. conda-forge has it, as `seaweedfs`")
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture
def on_s3(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/it's a=b/{uuid.uuid4().hex[:8]}"
