"""Fine-tune an OCR model on a fraction of the papers, and print the resource usage.

    python benchmarks/reader_training.py MODEL DATASET... [--fraction 0.2]

The validation papers are the same for every value of `--fraction`.
"""

import argparse
import resource
import time

from transforms.core.seeds import draw_fraction
from transforms.correct.methods.reader.settings import ReaderSettings
from transforms.correct.methods.reader.training.train import train_reader
from transforms.dataset.reader import read_lines
from transforms.dataset.splits import split_of


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--fraction", type=float, default=1.0)
    arguments = parser.parse_args()
    start_time, training_papers = time.monotonic(), set()

    def is_paper_selected(paper_id: str) -> bool:
        if split_of(paper_id) == "validation":
            return True
        if draw_fraction("papers", paper_id) < arguments.fraction:
            training_papers.add(paper_id)
        return paper_id in training_papers

    all_lines = (line for dataset in arguments.datasets for line in read_lines(dataset))
    lines = (line for line in all_lines if is_paper_selected(line.paper_id))
    train_reader(lines, arguments.model, ReaderSettings(), hold_out=False)
    print(f"{len(training_papers)} papers, {(time.monotonic() - start_time) / 60:.1f} minutes")
    for name, scope in (("trainer", resource.RUSAGE_SELF), ("workers", resource.RUSAGE_CHILDREN)):
        usage = resource.getrusage(scope)
        cpu_minutes = (usage.ru_utime + usage.ru_stime) / 60
        print(f"{name}: {cpu_minutes:.1f} CPU minutes, peak {usage.ru_maxrss >> 10:,} MB")


if __name__ == "__main__":
    main()
