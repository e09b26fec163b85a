"""The stable split of papers into train, validation and test."""

import hashlib
from functools import lru_cache

from transforms.core.identifiers import parse_arxiv_id, strip_digest_suffix

SPLITS = ("train", "validation", "test")
DEFAULT_FRACTIONS = (0.9, 0.05, 0.05)


@lru_cache(maxsize=1024)
def split_of(paper_id: str, shares: tuple[float, float, float] = DEFAULT_FRACTIONS) -> str:
    """Return the split (train, validation or test) of the document with the ID `paper_id`.

    `shares` are the relative split sizes, in `SPLITS` order. The result does not depend on other
    documents, so it is stable as the dataset grows.
    """
    digest = hashlib.sha256(get_family_id(paper_id).encode()).digest()
    point = int.from_bytes(digest[:6]) / (1 << 48) * sum(shares)
    if point < shares[0]:
        return "train"
    return "validation" if point < shares[0] + shares[1] else "test"


def get_family_id(paper_id: str) -> str:
    """Return the ID common to all versions of a paper, which must be in the same split."""
    name = strip_digest_suffix(paper_id)
    return (parse_arxiv_id(name) or name).replace("/", "")
