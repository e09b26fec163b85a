"""Fuzz tests: a mutated layout file must either raise `UserError` or keep all of its text."""

import os
import re
from copy import deepcopy
from random import Random

import numpy as np
import pytest
from lxml import etree

from tests import layout_files as files
from tests.layout_files import StubCorrector, correct_layout_file
from transforms.core.errors import UserError
from transforms.correct.documents.reader import read_document
from transforms.correct.methods.reader.page_lines import prepare_page_lines

# For a long run: FUZZ_SEEDS=20000 pytest tests/transforms/correct/documents/layout/test_fuzzing.py
SEED_COUNT = int(os.environ.get("FUZZ_SEEDS", "100"))
TEXT = "Qa Qbtbe br ight ,\nQc lit-\n\n1 Qd |\n\ntle Qe neigh-\fbour Qf Qg"
MARKERS = set(re.findall("Q[a-z]", TEXT))
CORRECTOR = StubCorrector(
    ("tbe", " the"), ("br ight", "bright"), ("-\n", ""), (" |", ""), (" ,", ",")
)
IMAGE = np.random.default_rng(0).integers(256, size=(80, 120), dtype=np.uint8)

NUMBERS = ["", "nan", "inf", "-5", "0", "1e308", "1e-9", "0.5", "x", "9" * 5000, "٣", "1,2", "90"]
ATTRIBUTES = {
    "SUBS_TYPE": ["HypPart1", "HypPart2"],
    "SUBS_CONTENT": ["", "little"],
    "CS": ["true"],
    "IDNEXT": ["w1", "w5"],
    "custom": ["a {offset:99; length:99;}"],
    "title": ["", "textangle 90; ppageno 7", "bbox 9 9 0 0"],
    **dict.fromkeys(["ROTATION", "orientation", "conf", "index", "PHYSICAL_IMG_NR"], NUMBERS),
}
FRAGMENTS = [
    "<",
    "&",
    '"',
    "'",
    "<br>",
    "</div>",
    "</span>",
    "<span>",
    "</html>",
    "<!--",
    "\1",
    "\0",
]


def mutate_tree(root, rng):
    nodes = list(root.iter("*"))[1:]
    node, other = rng.choice(nodes), rng.choice(nodes)
    # In PAGE, a second TextEquiv or Unicode is an alternative hypothesis and is ignored.
    is_movable = etree.QName(node).localname not in ("TextEquiv", "Unicode") and len(other) > 0
    match rng.randrange(8):
        case 0 | 1 if names := [name for name in node.attrib if name not in ("CONTENT", "class")]:
            name = rng.choice(names)
            parts = re.split(r"(\d+)", node.get(name))
            index = rng.randrange(1, len(parts), 2) if len(parts) > 1 else 0
            parts[index] = rng.choice(NUMBERS)
            node.set(name, "".join(parts))
        case 2:
            name = rng.choice([*ATTRIBUTES])
            node.set(name, rng.choice(ATTRIBUTES[name]))
        case 3 if names := [name for name in node.attrib if name != "CONTENT"]:
            del node.attrib[rng.choice(names)]
        case 4:
            comment, text = rng.choice([etree.Comment("c"), etree.PI("p")]), node.text or ""
            split = rng.choice([0, min(2, len(text)), len(text)])
            node.text, comment.tail = text[:split], text[split:]
            node.insert(0, comment)
        case 5 if is_movable:
            other.insert(rng.randrange(len(other) + 1), deepcopy(node))
        case 6 if is_movable and node not in (other, *other.iterancestors()):
            other.append(node)
        case 7 if len(node) and node.find(".//{*}Unicode") is None:
            node.tag = "unwrapped"
            etree.strip_tags(root, "unwrapped")


def mutate_markup(markup, rng):
    root = etree.fromstring(markup.encode())
    for _ in range(rng.randint(1, 4)):
        mutate_tree(root, rng)
    markup = etree.tostring(root, encoding="unicode")
    if rng.random() < 0.3:
        offset = rng.choice([match.start() for match in re.finditer("[<> ]", markup)][8:])
        markup = markup[:offset] + rng.choice(FRAGMENTS) + markup[offset:]
    return markup


def read_pages(path):
    return [page for section in read_document(str(path)) for page in section.read_pages()]


@pytest.mark.parametrize("make_markup", files.WRITERS)
def test_mutated_file_is_rejected_or_preserves_text(make_markup, tmp_path):
    accepted_count = 0
    for seed in range(SEED_COUNT):
        markup = mutate_markup(make_markup(TEXT), Random(seed))
        try:
            correct_layout_file(tmp_path, markup, CORRECTOR)
        except UserError:
            continue
        accepted_count += 1
        for name in ("in.xml", "out"):
            pages = read_pages(tmp_path / name)
            text = " ".join(page.text for page in pages)
            assert set(re.findall("Q[a-z]", text)) == MARKERS, f"seed {seed}, {name}: {markup}"
        for page in pages:
            prepare_page_lines(page, IMAGE, 36)
    assert accepted_count > SEED_COUNT / 4
