"""Measure the startup time and single-core throughput of text correctors.

    python benchmarks/corrector_speed.py TEXT... --model MODEL... [--byt5-batch-size 32]

`--byt5-batch-size` adds a baseline: a network of ByT5-small's size with random weights, which
greedily generates as many bytes as it reads, in one batch of equal-length inputs. A trained network
does the same work on any input that it changes.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

from more_itertools import chunked

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import read_texts
from transforms.correct.methods.byt5.pieces import split_text
from transforms.correct.methods.loading import load_corrector

BATCH_SIZE = 512
# The length of a typical sentence. Inputs of equal length need no padding.
CHUNK_CHARACTERS = 128
STARTUP_SCRIPT = """import sys
from transforms import load_corrector
load_corrector(sys.argv[1]).find_changes(["tbe first sentence"])"""


def measure_startup_seconds(model_path: str) -> float:
    """Return the wall time to start Python, load `model_path` and correct one sentence."""
    start_time = time.monotonic()
    subprocess.run([sys.executable, "-c", STARTUP_SCRIPT, model_path], check=True)
    return time.monotonic() - start_time


def measure_throughput(model_path: str, texts: Sequence[str]) -> float:
    """Return characters per CPU second. `model_path` is reloaded so that its caches start empty."""
    corrector = load_corrector(model_path)
    start_time = time.process_time()
    for batch in chunked(texts, BATCH_SIZE):
        correct_texts(corrector, batch)
    return sum(map(len, texts)) / (time.process_time() - start_time)


def measure_byt5_throughput(texts: Sequence[str], batch_size: int) -> float:
    """Return the characters per CPU second of a randomly initialized ByT5-small network."""
    import torch

    from transforms.correct.methods.byt5.network import create_network
    from transforms.correct.methods.byt5.tokens import encode_texts

    chunks = (chunk.text for text in texts for chunk in split_text(text, 4 * CHUNK_CHARACTERS))
    long_chunks = [chunk for chunk in chunks if len(chunk) >= CHUNK_CHARACTERS and chunk.isascii()]
    batch = [chunk[:CHUNK_CHARACTERS] for chunk in long_chunks[:batch_size]]
    network = create_network("small").eval()
    length = CHUNK_CHARACTERS + 1
    input_ids = torch.from_numpy(encode_texts(batch)).long()[:, :length]
    start_time = time.process_time()
    with torch.inference_mode():
        network.generate(input_ids, min_new_tokens=length, max_new_tokens=length, do_sample=False)
    return sum(map(len, batch)) / (time.process_time() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", metavar="TEXT")
    parser.add_argument("--model", nargs="+", default=[])
    parser.add_argument("--byt5-batch-size", type=int, metavar="N")
    arguments = parser.parse_args()
    for model in arguments.model:
        print(f"{model}: startup {measure_startup_seconds(model):.2f} s", flush=True)
    for path in arguments.paths:
        texts = list(read_texts(path))
        for model in arguments.model:
            throughput = measure_throughput(model, texts)
            print(f"{path}, {model}: {throughput:,.0f} characters/s", flush=True)
        if arguments.byt5_batch_size:
            throughput = measure_byt5_throughput(texts, arguments.byt5_batch_size)
            print(f"{path}, untrained ByT5-small: {throughput:,.0f} characters/s", flush=True)


if __name__ == "__main__":
    main()
