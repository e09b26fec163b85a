"""The version check that all stored formats share."""

from collections.abc import Sequence

from transforms.core.errors import UserError


def check_format_version(
    source_name: object,
    version: object,
    supported_versions: Sequence[int],
    error_type: type[Exception] = UserError,
) -> None:
    """Raise `error_type`, naming `source_name`, unless `version` is in `supported_versions`."""
    if version not in supported_versions:
        supported = " or ".join(map(str, supported_versions))
        raise error_type(
            f"{source_name} has format version {version!r}, but this ocrpairs reads only version "
            f"{supported}: upgrade ocrpairs, or regenerate it"
        )
