import pytest

from transforms.core.identifiers import (
    add_digest_suffix,
    parse_paper_id,
    parse_year,
    strip_digest_suffix,
)


@pytest.mark.parametrize(
    ("path", "paper_id", "year"),
    [
        ("0001/astro-ph0001001.gz", "astro-ph/0001001", 2000),
        ("9107/hep-lat9107001.gz", "hep-lat/9107001", 1991),
        ("/mirror/astro-ph/0001004.tar.gz", "astro-ph/0001004", 2000),
        ("math.GT_0309136v2.PDF", "math/0309136", 2003),
        ("MATH-PH0501061.GZ", "math-ph/0501061", 2005),
        ("0704/0704.0001.gz", "0704.0001", 2007),
        ("arXiv-2301.01234v3.tar.gz", "2301.01234", 2023),
        ("/downloads/0705.0001v1", "0705.0001", 2007),
        ("my.paper.v2.tar.gz", "my.paper.v2", None),
        ("draft2001001.tgz", "draft2001001", None),
        ("2013.0001.zip", "2013.0001", None),
        ("/inbox/.tex", ".tex", None),
        ("caf\udce9.tex", "caf\\udce9", None),
    ],
)
def test_parser_extracts_paper_id_and_year(path, paper_id, year):
    assert parse_paper_id(path) == paper_id
    assert parse_year(paper_id) == year


def test_digest_suffix_preserves_base_id_and_year():
    paper_id = add_digest_suffix("hep-th/9408074", "0123456789abcdef")
    assert paper_id == "hep-th/9408074~01234567"
    assert (strip_digest_suffix(paper_id), parse_year(paper_id)) == ("hep-th/9408074", 1994)
