"""Tests that billing settings are isolated between jobs in one process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from beam_pipeline.runners import configure_runner
from tests.buckets import emulate_gcs
from tests.synthetic_pairs import make_element, make_pair, write_dataset
from transforms.system import storage
from transforms.system.batch_writes import write_files
from transforms.system.billing import Billing, set_billing
from transforms.system.threads import map_in_threads


def test_concurrent_jobs_bill_separate_projects():
    projects = ["first", "second"]
    barrier = threading.Barrier(len(projects))

    def run_job(project):
        set_billing(Billing(billing_project=project))
        barrier.wait()
        uri = f"gs://{project}/file"
        write_files([(uri, b"content")])
        return [storage.read_bytes(uri), *map_in_threads(storage.read_bytes, [uri])]

    with emulate_gcs(*projects) as emulator, ThreadPoolExecutor(len(projects)) as executor:
        assert list(executor.map(run_job, projects)) == [[b"content"] * 2] * 2
    assert len(emulator.requests) >= 6
    for _, path, _ in emulator.requests:
        assert any(f"/b/{name}/" in path and f"userProject={name}" in path for name in projects)


def test_transform_ignores_billing_of_previous_job(tmp_path):
    from transforms import ReadPairs

    directory = write_dataset(tmp_path, [make_pair(make_element("star"))])

    def build_graph(pipeline):
        _ = pipeline | ReadPairs("gs://bucket")
        set_billing(Billing(billing_project="previous"))

    with emulate_gcs("bucket") as emulator:
        for file in directory.rglob("*.avro"):
            storage.write_bytes(f"gs://bucket/{file.relative_to(directory)}", file.read_bytes())
        emulator.requests.clear()
        copy_context().run(configure_runner([]).run_pipeline, build_graph)
    assert any("alt=media" in path for _, path, _ in emulator.requests)
    assert not any("userProject" in path for _, path, _ in emulator.requests)
