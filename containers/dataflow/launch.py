"""The Flex Template's entry point, which runs `ocrpairs build` with the template parameters."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence

from beam_pipeline.cli import main


def build_arguments(argv: Sequence[str]) -> list[str]:
    """Convert `argv`, a mix of template parameters and Beam options, to `ocrpairs` arguments."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--watch", type=str.lower, choices=("true", "false"), default="false")
    parser.add_argument("--build_options", default="")
    parser.add_argument("--sdk_container_image", default=os.environ.get("OCRPAIRS_WORKER_IMAGE"))
    parameters, beam_options = parser.parse_known_args(argv)
    return [
        "build",
        *parameters.inputs.split(),
        *(["--watch"] if parameters.watch == "true" else []),
        *shlex.split(parameters.build_options),
        f"--sdk_container_image={parameters.sdk_container_image or ''}",
        *beam_options,
    ]


if __name__ == "__main__":
    sys.exit(main(build_arguments(sys.argv[1:])))
