"""Match the license URLs in arXiv's metadata against short license names."""

import re
from collections.abc import Iterable
from functools import lru_cache

UNKNOWN = "unknown"


def has_license(license: str | None, accepted_licenses: Iterable[str]) -> bool:
    """Return whether `license` matches one of `accepted_licenses`.

    `cc-by` matches every version of CC BY and no other license; `cc-by-4.0` matches one version.
    """
    name, version = parse_license(license or UNKNOWN)
    return any(parse_license(text) in ((name, version), (name, "")) for text in accepted_licenses)


@lru_cache(maxsize=256)
def parse_license(text: str) -> tuple[str, str]:
    """Return the short name (such as `cc-by-sa`, `cc0`, `public-domain`, `arxiv`) and version."""
    text = text.strip().lower()
    version = re.search(r"\d\.\d", text)
    name = re.sub(r"^(https?://)?(www\.)?|v?\d\.\d.*", "", text)
    name = re.sub(r"^creativecommons\.org/licenses/", "cc-", name)
    name = "-".join(re.findall(r"[a-z0-9]+", name))
    if name.startswith("arxiv"):
        name = "arxiv"
    elif name.endswith("zero") or name == "cc-0":
        name = "cc0"
    elif name.endswith("publicdomain"):
        name = "public-domain"
    return name, version[0] if version else ""
