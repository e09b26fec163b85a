"""Run a build, and print its Beam metrics, the expected metrics and its shard counts as JSON.

    scripts/loopback-only python -m tests.beam_metrics RUNNER_OPTIONS...

The runner's workers must run in this process, as Prism's do.
"""

import itertools
import json
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

from beam_pipeline.graph import build_batch_graph
from beam_pipeline.job import Job
from beam_pipeline.runners import configure_runner
from tests.builds import gzip_bytes, make_paper_source, make_tar_bytes, write_file_tree
from transforms import OcrSettings, Settings, read_outcomes
from transforms.core.profiles import load_profile
from transforms.dataset.description import open_dataset
from transforms.dataset.shards.writer import ShardStore
from transforms.process.beam import METRICS_NAMESPACE

SETTINGS = Settings(scan=load_profile("clean"), ocr=OcrSettings(dpi=150))
SUBMISSION_COUNT = 640


def create_truncated_tar():
    """Return a truncated bulk tar of three TeX papers and many PDFs, which need no processing."""
    sources = [gzip_bytes(make_paper_source(word)) for word in ("red", "blue", "faint")]
    pdfs = [b"%%PDF-1.4 %d" % number for number in range(SUBMISSION_COUNT - len(sources))]
    members = {f"1501/1501.{n:05d}.gz": data for n, data in enumerate(sources + pdfs, 1)}
    return make_tar_bytes(members).rstrip(b"\0")


def compute_expected_metrics(output_directory):
    counts = Counter()
    for outcome in read_outcomes(output_directory):
        counts.update(papers_started=1, papers=1)
        counts.update(pairs=outcome.pairs, pages_read=outcome.pages_read)
        counts[f"status_{outcome.status}"] += 1
        if outcome.reason:
            counts[f"reason_{outcome.reason}"] += 1
        counts.update({f"dropped_{reason}": count for reason, count in outcome.drops.items()})
        counts.update(f"{stage}_ms" for stage in outcome.seconds)
    return counts


def run_build(directory, runner_options):
    write_file_tree(directory / "in", {"bulk.tar": create_truncated_tar()})
    output_directory = directory / "out"
    job = Job((str(directory / "in"),), str(output_directory), SETTINGS)
    open_dataset(job.output, job.settings, job.selection)
    save_counter, original_save, report = itertools.count(1), ShardStore.save_paper, {}

    def count_shards():
        return len([*output_directory.glob("papers/*.avro")])

    def save_and_count_shards(shards, built_paper):
        original_save(shards, built_paper)
        if next(save_counter) == SUBMISSION_COUNT // 2:
            report["published_half_way"] = count_shards()

    with patch.object(ShardStore, "save_paper", save_and_count_shards):
        results = (
            configure_runner(runner_options)
            .run_pipeline(partial(build_batch_graph, job=job))
            .metrics()
            .query()
        )
    metrics = Counter()
    for result in (*results["counters"], *results["distributions"]):
        if result.key.metric.namespace == METRICS_NAMESPACE:
            metrics[result.key.metric.name] += getattr(result.committed, "count", result.committed)
    expected_metrics = compute_expected_metrics(output_directory)
    return report | {"metrics": metrics, "outcomes": expected_metrics, "shards": count_shards()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        print(json.dumps(run_build(Path(temp_directory), sys.argv[1:]), sort_keys=True))
