"""In-process tests of the build graph's steps."""

import time
from itertools import groupby

import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import graph
from beam_pipeline.job import Job
from tests.builds import gzip_bytes, make_tar_bytes, read_statuses, write_file_tree
from transforms.dataset.description import open_dataset
from transforms.dataset.shards.slices import slice_shards

PDFS = {f"0705/0705.{number:04d}.pdf": b"%%PDF-1.4 %d" % number for number in range(1, 8)}


def create_job(directory, files):
    job = Job((write_file_tree(directory / "in", files),), str(directory / "out"), workers=1)
    open_dataset(job.output, job.settings, job.selection)
    return job


def test_build_dataset_outputs_failed_papers(tmp_path):
    job = create_job(
        tmp_path, {"0705.0001.pdf": b"%PDF-1.4", "packed.tar.gz": gzip_bytes(make_tar_bytes(PDFS))}
    )
    with beam.Pipeline("FnApiRunner") as pipeline:
        failed_outcomes = graph.build_dataset(pipeline | beam.Impulse(), job)
        reasons = failed_outcomes | beam.Map(lambda outcome: outcome.reason)
        assert_that(reasons, equal_to(["pdf_only", "compressed_bulk_tar"]))
    assert sorted(read_statuses(job.output).values()) == ["compressed_bulk_tar", "pdf_only"]


def test_bounded_poll_resumes_only_oldest_shards(tmp_path):
    job, outcome_counts = create_job(tmp_path, {"bulk.tar": make_tar_bytes(PDFS)}), []
    for _ in range(4):
        with beam.Pipeline("FnApiRunner") as pipeline:
            graph._poll_and_build(pipeline | beam.Impulse(), job, max_shards=1)
        outcome_counts.append(len(read_statuses(job.output)))
    assert [count for count in outcome_counts if count][:3] == [1, 3, 7]


def test_ticks_due_during_poll_are_skipped():
    now = time.time()
    with beam.Pipeline("FnApiRunner") as pipeline:
        polls = (
            pipeline
            | beam.Create([-30, -20, -10, 3600], reshuffle=False)
            | beam.Map(lambda delay: beam.window.TimestampedValue(delay, now + delay))
            | beam.ParDo(graph._SkipMissedFn())
        )
        assert_that(polls, equal_to([-30, 3600]))


@given(st.lists(st.integers(0, 128), max_size=12), st.sampled_from([1, 200]))
def test_slices_partition_papers_and_group_by_shard(sizes, copies):
    shards = {str(number): size for number, size in enumerate(sizes * copies)}
    by_shard = [
        (name, [*group]) for name, group in groupby(slice_shards(shards), lambda s: s.shard)
    ]
    assert [name for name, _ in by_shard] == [*shards]
    for name, slices in by_shard[: len(sizes)]:
        papers = range(shards[name])
        assert sorted(index for part in slices for index in papers[part.start :: part.step]) == [
            *papers
        ]
