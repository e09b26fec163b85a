"""`ocrpairs calibrate`: find the scan profile severity that produces a target error rate."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from beam_pipeline.commands.build import SAMPLES
from beam_pipeline.options import add_workers_argument, make_integer_parser
from beam_pipeline.settings import add_settings_arguments, parse_settings
from transforms.core.errors import UserError
from transforms.core.profiles import format_profile
from transforms.process.calibration import find_severity
from transforms.system import storage
from transforms.system.file_identity import check_output_is_not_input
from transforms.system.text_files import is_stream

# The minimum is about the CER of clean pages. Above the maximum, little text is legible.
MIN_CER_PERCENT, MAX_CER_PERCENT = 0.3, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [INPUT...] (--cer PERCENT | --pairs PAIRS...) --output FILE.toml [options]"
    )
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="papers as for `build` (default: the samples)")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--cer", type=_parse_percentage, metavar="PERCENT", help="such as 3 or 3%%")
    target.add_argument(
        "--pairs", nargs="+", help="match these real pairs: JSON Lines or CSV with ocr and truth"
    )
    add("--output", required=True, metavar="FILE.toml", help="the profile to write")
    add("--overwrite", action="store_true", help="replace FILE.toml if it exists")
    add(
        "--characters",
        type=make_integer_parser(1, 100_000_000),
        default=40_000,
        metavar="N",
        help="characters per trial; more is slower but more precise (default: %(default)s)",
    )
    add_workers_argument(parser, "worker processes (default: one per core)")
    add_settings_arguments(parser)
    parser.set_defaults(max_pages=4)


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.correct.documents.discovery import expand_uris
    from transforms.ingest.archives import list_inputs
    from transforms.ingest.members import index_inputs
    from transforms.process.builder import check_prerequisites_once, get_shared_builder
    from transforms.process.calibration_trials import CalibrationTrialRunner
    from transforms.process.error_counts import format_counts

    settings, output = parse_settings(arguments), storage.to_absolute_uri(arguments.output)
    if not settings.scan.processes:
        raise UserError(f"--scan {arguments.scan} has no effects, so it cannot be calibrated")
    if Path(output).is_dir():
        raise UserError(
            f"--output {output} is a directory: specify a file, such as {output}/profile.toml"
        )
    if is_stream(output):
        raise UserError(f"{output} is not a regular file, so it is not overwritten")
    check_output_is_not_input(output, expand_uris([*arguments.inputs, *(arguments.pairs or ())]))
    if storage.is_file(output) and not arguments.overwrite:
        raise UserError(f"{output} exists: use --overwrite to replace it")
    target = arguments.cer or _measure_sample_cer(arguments.pairs)
    submissions = index_inputs(list_inputs(arguments.inputs or [str(SAMPLES)])).submissions
    if not submissions:
        raise UserError("no papers found in INPUT")
    check_prerequisites_once(settings)
    builder = get_shared_builder(settings, arguments.workers)
    trial_runner = CalibrationTrialRunner(submissions, settings, builder, arguments.characters)

    def measure_cer(severity: float) -> float:
        counts = trial_runner.measure_errors(severity)
        print(f"Severity {severity:.2f}: {format_counts(counts)}", file=sys.stderr)
        return counts.cer

    severity = round(find_severity(measure_cer, target), 3)
    profile = format_profile(replace(settings.scan, name=Path(output).stem, severity=severity))
    storage.write_bytes(output, f"# Calibrated to a CER of {target:.2%}.\n{profile}".encode())
    print(f"Severity {severity} gives a CER of about {target:.2%}. Build with --scan {output}")
    return 0


def _measure_sample_cer(paths: list[str]) -> float:
    from transforms.correct.documents.inputs import read_text_pairs
    from transforms.process.error_counts import count_ocr_errors, format_counts

    counts = count_ocr_errors((pair.truth, pair.ocr) for pair in read_text_pairs(paths, "words"))
    print(f"The sample: {format_counts(counts)}", file=sys.stderr)
    if not MIN_CER_PERCENT <= 100 * counts.cer <= MAX_CER_PERCENT:
        raise UserError(
            f"the sample's CER is {counts.cer:.2%}, and a profile can match only "
            f"{MIN_CER_PERCENT}% to {MAX_CER_PERCENT}%"
        )
    return counts.cer


def _parse_percentage(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        percent = 0
    if not MIN_CER_PERCENT <= percent <= MAX_CER_PERCENT:
        raise argparse.ArgumentTypeError(
            f"must be a percentage in [{MIN_CER_PERCENT}, {MAX_CER_PERCENT}], got '{text}'; "
            "3 means 3 errors per 100 characters"
        )
    return percent / 100
