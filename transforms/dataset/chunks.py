"""Partitioning of a dataset into equal-sized chunks for parallel processing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from tqdm import tqdm

from transforms.core.records import Pair
from transforms.dataset.reader import list_shards
from transforms.dataset.shards.files import ShardFile, read_pair_shard
from transforms.system.billing import bind_billing
from transforms.system.pool import Pool, abort_on_worker_error
from transforms.system.storage import Location

CHUNK_BYTES = 16 << 20


@dataclass(frozen=True)
class Chunk:
    """A unit of parallel work: a list of (file, start, end) byte ranges in the pair files.

    Each pair of the dataset belongs to exactly one chunk.
    """

    number: int
    ranges: tuple[tuple[ShardFile, int, int], ...]

    def read_pairs(self, *, boxes: bool = False) -> Iterator[Pair]:
        for shard, start, end in self.ranges:
            yield from read_pair_shard(shard, start, end, boxes=boxes)


def list_chunks(uri: Location) -> list[Chunk]:
    """Partition the dataset's pair files into chunks of at most `CHUNK_BYTES`."""
    groups: list[list[tuple[ShardFile, int, int]]] = []
    free_bytes = 0
    for shard in list_shards(uri, "pairs"):
        start, size = 0, shard.size or 1  # Include empty files, so they are reported as corrupt.
        while start < size:
            if not free_bytes:
                groups.append([])
                free_bytes = CHUNK_BYTES
            end = min(size, start + free_bytes)
            groups[-1].append((shard, start, end))
            free_bytes -= end - start
            start = end
    return [Chunk(number, tuple(ranges)) for number, ranges in enumerate(groups)]


def map_chunks[Item, Result](
    function: Callable[[Item], Result], chunks: Sequence[Item], worker_count: int
) -> Iterator[Result]:
    """Yield `function(chunk)` for each of `chunks` in order, using up to `worker_count` processes.

    A progress bar is shown on a TTY.
    """
    if min(worker_count, len(chunks)) < 2:
        results: Iterator[Result] = map(function, chunks)
    else:
        results = _map_chunks_in_processes(bind_billing(function), chunks, worker_count)
    yield from tqdm(results, total=len(chunks), unit="chunk", disable=None, delay=2, leave=False)


def _map_chunks_in_processes[Item, Result](
    function: Callable[[Item], Result], chunks: Sequence[Item], worker_count: int
) -> Iterator[Result]:
    with closing(Pool(worker_count)) as pool, abort_on_worker_error("reading the dataset"):
        yield from pool.map(function, chunks, buffersize=worker_count)
