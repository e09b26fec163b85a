"""Export of a shard's line images, as files for tesstrain and Kraken or as Parquet."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from more_itertools import bucket, chunked

from transforms.core.lines import LineImage
from transforms.dataset.shards.files import ShardFile, read_line_shard
from transforms.dataset.splits import split_of
from transforms.export.card import LINES_DIRECTORY, UNSPLIT, ExportCounts, get_line_group
from transforms.export.options import ExportOptions
from transforms.export.rows import find_failed_line_filter
from transforms.system import storage

IMAGE_SUFFIX, TRUTH_SUFFIX = ".png", ".gt.txt"
# Matches the file names built from `format_line_name`.
LINE_FILE_PATTERN = r"[A-Za-z0-9-]*_[0-9a-f]{8}_\d+_\d+_\d+\.(png|gt\.txt)"
_BATCH_LINES = 1000
_MAX_NAME_LENGTH = 60
_COLUMNS = {
    **dict.fromkeys(("truth", "paper_id"), "string"),
    **dict.fromkeys(("page", "index", "variant"), "int32"),
    **dict.fromkeys(("region", "profile", "license"), "string"),
}

LineWriter = Callable[[list[LineImage]], None]


def export_lines(directory: str, options: ExportOptions, shard: ShardFile) -> ExportCounts:
    export_counts, writers = ExportCounts(), dict[str, LineWriter]()
    name = storage.get_basename(shard.location).removesuffix(".avro")
    with ExitStack() as open_writers:
        for batch in chunked(read_line_shard(shard), _BATCH_LINES):
            splits = bucket(batch, lambda line: _assign_split(line, options, export_counts))
            for split in filter(None, list(splits)):
                if split not in writers:
                    writer = LINE_WRITERS[options.format](directory, split, name)
                    writers[split] = open_writers.enter_context(writer)
                writers[split](list(splits[split]))
    return export_counts


def _assign_split(
    line: LineImage, options: ExportOptions, export_counts: ExportCounts
) -> str | None:
    """Count `line` in `export_counts`, and return its train/validation/test split.

    Return None if a filter in `options` excludes it.
    """
    if reason := find_failed_line_filter(line, options.filters):
        export_counts.left_out[reason] += 1
        return None
    split = split_of(line.paper_id, options.split) if options.split else UNSPLIT
    export_counts.count_record(split, line)
    return split


def format_line_name(line: LineImage) -> str:
    """Return a unique file stem. It has no dots, because Kraken truncates at the first dot."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", line.paper_id).strip("-")[:_MAX_NAME_LENGTH]
    digest = hashlib.blake2b(line.paper_id.encode(), digest_size=4).hexdigest()
    return f"{readable}_{digest}_{line.page:04}_{line.index:05}_{line.variant}"


@contextmanager
def _open_file_writer(directory: str, split: str, shard: str) -> Iterator[LineWriter]:
    def write_lines(lines: list[LineImage]) -> None:
        for line in lines:
            stem = storage.join_uri(
                directory, *[split] * (split != UNSPLIT), format_line_name(line)
            )
            storage.create_file(stem + IMAGE_SUFFIX, line.image)
            storage.create_file(stem + TRUTH_SUFFIX, f"{line.truth}\n".encode())

    yield write_lines


@contextmanager
def _open_parquet_writer(directory: str, split: str, shard: str) -> Iterator[LineWriter]:
    import pyarrow
    import pyarrow.parquet

    features = {name: {"dtype": kind, "_type": "Value"} for name, kind in _COLUMNS.items()}
    metadata = {"info": {"features": {"image": {"_type": "Image"}, **features}}}
    image = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    schema = pyarrow.schema({"image": image, **_COLUMNS}, {"huggingface": json.dumps(metadata)})

    def write_lines(lines: list[LineImage]) -> None:
        images = [
            {"bytes": line.image, "path": format_line_name(line) + IMAGE_SUFFIX} for line in lines
        ]
        columns = ([getattr(line, name) for line in lines] for name in _COLUMNS)
        writer.write_table(pyarrow.table([images, *columns], schema=schema))

    with tempfile.TemporaryFile() as stream:
        with pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
            yield write_lines
        name = f"{get_line_group(split)}-{shard}.parquet"
        storage.create_file(storage.join_uri(directory, LINES_DIRECTORY, name), stream)


LINE_WRITERS = {"lines": _open_file_writer, "parquet": _open_parquet_writer}
