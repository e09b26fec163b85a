"""Export of a dataset to a directory of flat files and a dataset card."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from transforms.core.errors import UserError
from transforms.core.records import Pair
from transforms.dataset.chunks import Chunk, list_chunks, map_chunks
from transforms.dataset.reader import list_shards, read_description
from transforms.dataset.splits import SPLITS, split_of
from transforms.export.card import CARD_FILE, LINES_DIRECTORY, UNSPLIT, ExportCounts, render_card
from transforms.export.formats import WRITERS, RowWriter
from transforms.export.lines import LINE_FILE_PATTERN, LINE_WRITERS, export_lines
from transforms.export.options import ExportOptions
from transforms.export.rows import Row, get_columns, make_row
from transforms.system import storage
from transforms.system.storage import Location

BATCH_ROWS = 10_000
UNFINISHED_CARD = b"This export is unfinished: do not use its files.\n"


def export_dataset(
    dataset: Location, output: Location, options: ExportOptions | None = None, *, workers: int = 1
) -> ExportCounts:
    """Export `dataset` to the empty or new directory `output`, and return the record counts.

    The dataset card is finalized last. On failure, the files written so far are deleted.
    """
    options = options or ExportOptions()
    chunks = [] if options.format == "lines" else list_chunks(dataset)
    shards = list_shards(dataset, "lines") if options.format in LINE_WRITERS else []
    if options.format == "lines" and not shards:
        raise UserError(f"{dataset} has no line images: `ocrpairs build --images` stores them")
    directory = storage.to_absolute_uri(output)
    card_file = storage.join_uri(directory, CARD_FILE)
    if storage.is_file(directory):
        raise UserError(f"{output} is a file, but the export output must be a directory")
    # Creating the card first locks the directory, and marks a killed export as incomplete.
    if any(storage.list_directory(directory)) or not storage.create_file(
        card_file, UNFINISHED_CARD
    ):
        raise UserError(
            f"{output} is not empty. Choose a new directory, or remove this one: "
            "combining two exports would duplicate pairs and mix the splits."
        )
    export_counts = ExportCounts()
    with ExitStack() as on_failure:
        on_failure.callback(_remove_export, directory, options)
        for counts in map_chunks(partial(_export_chunk, directory, options), chunks, workers):
            export_counts.merge_counts(counts)
        for counts in map_chunks(partial(export_lines, directory, options), shards, workers):
            # If pairs are exported too, the card's other counts refer to the pairs.
            export_counts.merge_counts(ExportCounts(lines=counts.lines) if chunks else counts)
        if not (export_counts.pairs if chunks else export_counts.lines):
            raise UserError(_explain_empty_export(dataset, export_counts))
        card = render_card(export_counts, options, read_description(dataset))
        storage.write_bytes(card_file, card.encode())
        on_failure.pop_all()
    return export_counts


def _export_chunk(directory: str, options: ExportOptions, chunk: Chunk) -> ExportCounts:
    export_counts = ExportCounts()
    streams: dict[str, BinaryIO] = {}
    writers: dict[str, RowWriter] = {}
    with ExitStack() as open_streams:
        with ExitStack() as open_writers:
            pairs = chunk.read_pairs(boxes="elements" in options.extras)
            while batch := _group_rows_by_split(islice(pairs, BATCH_ROWS), options, export_counts):
                for split, rows in batch.items():
                    if not rows:
                        continue
                    if split not in writers:
                        streams[split] = open_streams.enter_context(tempfile.TemporaryFile())
                        writer = WRITERS[options.format](streams[split], get_columns(options))
                        writers[split] = open_writers.enter_context(writer)
                    writers[split](rows)
        for split, stream in streams.items():
            name = f"{split}-{chunk.number:05}.{options.format}"
            storage.create_file(storage.join_uri(directory, name), stream)
    return export_counts


def _group_rows_by_split(
    pairs: Iterable[Pair], options: ExportOptions, export_counts: ExportCounts
) -> dict[str, list[Row]]:
    """Convert `pairs` to rows by split. A split whose pairs are all filtered out has no rows."""
    batch: dict[str, list[Row]] = defaultdict(list)
    for pair in pairs:
        split = split_of(pair.paper_id, options.split) if options.split else UNSPLIT
        rows, row = batch[split], make_row(pair, options)
        if isinstance(row, str):
            export_counts.left_out[row] += 1
        else:
            rows.append(row)
            export_counts.count_record(split, pair)
    return batch


def _remove_export(directory: str, options: ExportOptions) -> None:
    """Delete the files in `directory` that match the export's name patterns, keeping all others."""
    groups = "|".join([UNSPLIT, LINES_DIRECTORY, *SPLITS])
    table_name = rf"({groups})-[^/]*\d\.{options.format}"
    export_path = re.compile(rf"(({groups})/)?({table_name}|{LINE_FILE_PATTERN})")
    for file in storage.list_files(directory):
        if export_path.fullmatch(file.location.removeprefix(storage.join_uri(directory, ""))):
            storage.delete_file(file.location)
    storage.delete_abandoned_files(directory)
    if not storage.is_remote_uri(directory):
        for name in (LINES_DIRECTORY, *SPLITS):
            with suppress(OSError):  # It does not exist, or contains the user's files.
                Path(directory, name).rmdir()
    storage.delete_file(storage.join_uri(directory, CARD_FILE))


def _explain_empty_export(dataset: Location, export_counts: ExportCounts) -> str:
    if not export_counts.left_out:
        return f"{dataset} has no pairs; run `ocrpairs report` for the reasons"
    hint = ""
    if "licence" in export_counts.left_out:
        hint = ". Pairs have a licence only if `build` was given --metadata"
    return f"no pair passes the filters (left out for {export_counts.format_reasons()}){hint}"
