"""`ocrpairs doctor`: list missing system packages and test the installed ones."""

import argparse
from contextlib import closing

TEST_PAPER_KINDS = ("LaTeX", "plain TeX", "BibTeX")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--language", default="eng", help="Tesseract's models, such as eng+deu (default: eng)"
    )


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.core.settings import OcrSettings, Settings
    from transforms.ocr.tessdata import find_tessdata
    from transforms.process import prerequisites
    from transforms.process.builder import get_shared_builder
    from transforms.process.prerequisites import RequirementLevel
    from transforms.system.pool import abort_on_worker_error
    from transforms.system.sandbox import is_sandbox_available

    missing = prerequisites.find_missing_packages()
    for package in prerequisites.list_system_packages():
        state = "MISSING" if package in missing else "ok"
        print(f"{state:8} {package.name:26} {package.level:12} {package.purpose}")
    for level in RequirementLevel:
        if packages := [package for package in missing if package.level == level]:
            print(f"\nTo install the {level} packages on Debian or Ubuntu:")
            print(f"  {prerequisites.format_install_command(packages)}")
    if any(package.level == RequirementLevel.REQUIRED for package in missing):
        print("\nThis machine cannot build datasets yet. The other commands need none of these.")
        return 1

    settings = Settings(ocr=OcrSettings(language=arguments.language))
    builder = get_shared_builder(settings)
    with closing(builder.pool), abort_on_worker_error("the environment check"):
        for check in [builder.check_stages(settings, kind) for kind in TEST_PAPER_KINDS]:
            check.result()

    details = prerequisites.get_tool_versions(settings) | {
        "models": str(find_tessdata(arguments.language)),
        "tested": f"a line was typeset and recognized with {', '.join(TEST_PAPER_KINDS)}",
        "sandbox": "bubblewrap works" if is_sandbox_available() else prerequisites.NO_SANDBOX,
    }
    print()
    for name, detail in details.items():
        print(f"{name:10} {detail}")
    print("\nThis machine can build datasets.")
    return 0
