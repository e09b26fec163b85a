"""Test utilities that run small papers through the real processing stages."""

import io
import tarfile
from pathlib import Path

from transforms.core.profiles import load_profile
from transforms.core.settings import Settings
from transforms.process import paper as stages

CLEAN_SETTINGS = Settings(scan=load_profile("clean"))


def make_article(body, preamble="", options=""):
    return (
        f"\\documentclass[{options}]{{article}}\n{preamble}\n"
        f"\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )


def pack_source_files(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def prepare_test_paper(
    temp_directory: Path, source, settings=CLEAN_SETTINGS
) -> stages.PreparedPaper:
    files = source if isinstance(source, dict) else {"main.tex": source}
    return stages.prepare_paper("test", pack_source_files(files), settings, temp_directory)


def get_draft_truths(prepared_paper):
    return [pending_pair.truth for pending_pair in prepared_paper.pending_pairs]


def get_drop_reasons(prepared_paper):
    return [drop.reason for drop in prepared_paper.dropped]


def build_test_paper(temp_directory: Path, source, settings=CLEAN_SETTINGS):
    prepared = prepare_test_paper(temp_directory, source, settings)
    page_results = [stages.recognize_page(task, settings) for task in prepared.tasks]
    return stages.finish_paper(prepared, page_results)
