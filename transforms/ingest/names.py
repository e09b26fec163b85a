"""File type classification by name."""

import re

from transforms.core.identifiers import parse_arxiv_id

_TEX = re.compile(r"\.(tex|ltx|latex)$|(^|/)00README(\.\w+)?$", re.I)
_TEX_SUPPORT = re.compile(r"\.(bbl|bib|bst|cls|sty|eps|png|jpe?g)$", re.I)
_PACKED = re.compile(r"\.(tar|t?gz|t?bz2|t?xz|zip)$", re.I)
_PACKED_FIGURE_OR_DATA = re.compile(r"\.(e?ps|fits?|dat|txt|csv|synctex)\.\w+$", re.I)
_IGNORED = re.compile(
    r"(^|/)(\.(?!\.?/)|__MACOSX|lost\+found|(README|LICEN[CS]E|MD5SUMS|SHA\d+SUMS)[^/]*$|Thumbs\.db$)"
    r"|\.(md|jsonl?(\.gz)?|xml|csv|tsv|log|md5|sha\d+|part|partial|crdownload|tmp|\w*gstmp)$|~$",
    re.I,
)


def is_tex_path(path: str) -> bool:
    return bool(_TEX.search(path))


def is_tex_dependency(path: str) -> bool:
    """Return whether `path` is a TeX dependency, such as a style, bibliography or figure."""
    return bool(_TEX_SUPPORT.search(path))


def is_packed_paper(path: str) -> bool:
    packed = _PACKED.search(path) and not _PACKED_FIGURE_OR_DATA.search(path)
    return bool(packed) or parse_arxiv_id(path) is not None


def is_ignored_path(path: str) -> bool:
    """Return whether `path` is a non-paper file, such as a dotfile or partial download."""
    return bool(_IGNORED.search(path))
