"""Parse paper identifiers from file names, and disambiguate colliding identifiers."""

import re

_SUBJECTS = (
    "acc-phys|adap-org|alg-geom|ao-sci|astro-ph|atom-ph|bayes-an|chao-dyn|chem-ph|cmp-lg|comp-gas|"
    "cond-mat|cs|dg-ga|funct-an|gr-qc|hep-ex|hep-lat|hep-ph|hep-th|math|math-ph|mtrl-th|nlin|"
    "nucl-ex|nucl-th|patt-sol|physics|plasm-ph|q-alg|q-bio|quant-ph|solv-int|supr-con"
)
ARCHIVES = (*_SUBJECTS.split("|"), "econ", "eess", "q-fin", "stat")
_MONTH = r"\d\d(?:0[1-9]|1[0-2])"
# Matches the formats of the bulk dump, of arxiv.org downloads and of hand-written identifiers.
_ARXIV_ID = re.compile(
    rf"(?:^|/)(?:arxiv[-_:.]?)?(?:(?P<new>{_MONTH}\.\d{{4,5}})"
    rf"|(?P<subject>{_SUBJECTS})(?:\.[a-z]{{2}})?[/_.-]?(?P<number>{_MONTH}\d{{3}}))(?:v\d+)?$",
    re.IGNORECASE | re.ASCII,
)
_SUFFIXES = re.compile(r"(?<=[^/])(\.(tar|t?gz|t?bz2|t?xz|z|zip|tex|ltx|latex|pdf|ps))+$", re.I)


def parse_arxiv_id(path: str) -> str | None:
    match = _ARXIV_ID.search(_SUFFIXES.sub("", path))
    if match is None:
        return None
    return match["new"] or f"{match['subject'].lower()}/{match['number']}"


def parse_paper_id(path: str) -> str:
    """Return the unversioned arXiv identifier in `path`, or else the stem of its base name."""
    name = parse_arxiv_id(path) or _SUFFIXES.sub("", path).rpartition("/")[2]
    return name.encode(errors="backslashreplace").decode()


def add_digest_suffix(paper_id: str, digest: str) -> str:
    """Append `~` and the first 8 characters of `digest` to `paper_id`, to resolve a collision."""
    return f"{paper_id}~{digest[:8]}"


def strip_digest_suffix(paper_id: str) -> str:
    return re.sub(r"~[0-9a-f]{8}$", "", paper_id)


def parse_year(paper_id: str) -> int | None:
    arxiv_id = parse_arxiv_id(strip_digest_suffix(paper_id))
    if arxiv_id is None:
        return None
    year = int(arxiv_id.rpartition("/")[2][:2])
    return year + (1900 if year >= 91 and "/" in arxiv_id else 2000)
