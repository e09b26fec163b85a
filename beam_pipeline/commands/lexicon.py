"""`ocrpairs lexicon`: learn a correction dictionary from uncorrected text."""

import argparse
import sys

from beam_pipeline.options import add_options, get_explicit_options
from transforms.core.errors import UserError
from transforms.core.options import format_flag
from transforms.correct.methods.lexicon.settings import EmbeddingSettings, LexiconJob, RuleSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="files or directories, as for `correct`")
    add("--output", required=True, metavar="MODEL", help="the model directory")
    add("--reference", nargs="+", metavar="PAIRS", help="score each threshold against these pairs")
    add_options(parser, "the text", LexiconJob)
    add_options(parser, "the rules", RuleSettings)
    add_options(parser, "the embeddings", EmbeddingSettings)


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.correct.methods.lexicon.job import build_lexicon

    embedding_options = get_explicit_options(arguments, EmbeddingSettings)
    if bool(arguments.texts) == bool(arguments.embeddings):
        raise UserError("specify either TEXT or --embeddings")
    if arguments.embeddings and (
        unused := [*embedding_options, *["where"] * bool(arguments.where)]
    ):
        raise UserError(f"{format_flag(unused[0])} has no effect on saved --embeddings")
    job = LexiconJob(
        texts=arguments.texts,
        reference=arguments.reference or (),
        **get_explicit_options(arguments, LexiconJob),
        learning=EmbeddingSettings(**embedding_options),
        rules=RuleSettings.from_options(**get_explicit_options(arguments, RuleSettings)),
    )
    report = build_lexicon(job, arguments.output)
    # The report quotes words, which a terminal's encoding may lack.
    print(report.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0
