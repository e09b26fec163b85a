"""Command-line options for `Settings`, shared by every command that builds pairs."""

import argparse

from beam_pipeline.options import add_options, get_explicit_options
from transforms.core.options import list_declared_options
from transforms.core.settings import Limits, OcrSettings, Settings


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "pages", Settings)
    add_options(parser, "OCR", OcrSettings)
    add_options(parser, "limits (a paper that exceeds one fails, and the build continues)", Limits)


def parse_settings(arguments: argparse.Namespace) -> Settings:
    return Settings(
        **get_explicit_options(arguments, Settings),
        ocr=OcrSettings(**get_explicit_options(arguments, OcrSettings)),
        limits=Limits(**get_explicit_options(arguments, Limits)),
    )


def get_explicit_setting_names(arguments: argparse.Namespace) -> frozenset[str]:
    """Return the names of the fields set on the command line, even to their default values."""
    return frozenset(
        field.name
        for group in (Settings, OcrSettings, Limits)
        for field, _ in list_declared_options(group)
        if getattr(arguments, field.name) is not None
    )
