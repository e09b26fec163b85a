"""Factories for synthetic pairs and datasets with known errors, without TeX or Tesseract."""

import json
import random

from transforms.core.avro import FORMAT_VERSION, encode_outcomes, encode_pairs
from transforms.core.records import Box, Element, Kind, Outcome, Pair, Region, Status
from transforms.system import storage

CC_BY = "http://creativecommons.org/licenses/by/4.0/"
CC_BY_NC = "http://creativecommons.org/licenses/by-nc-sa/4.0/"
WORDS = ["the", "the", "of", "a", "star", "cluster", "mass", "is", "in", "1929,", "Öpik's", "halo."]
OCR_ERRORS = [("e", "c"), ("m", "rn"), ("1", "l"), (",", "."), ("t", ""), ("as", "a s")]


def make_element(truth, ocr=None, kind=Kind.WORD, printed=None, **fields):
    printed = truth if printed is None else printed
    boxes = (Box(1, 10, 20, 30, 40),)
    fields = {"boxes": boxes, "ocr_boxes": boxes, "confidence": 91.3} | fields
    return Element(kind, truth, printed, truth, printed if ocr is None else ocr, **fields)


def make_pair(*elements, ocr=None, paper_id="0705.0001", index=0, variant=0, **fields):
    """Return a Pair of `elements`. `ocr` defaults to their OCR text with ground-truth spacing."""

    def join_field(name):
        texts = [(e.space_before, getattr(e, name)) for e in elements]
        return "".join(" " * space + text for space, text in texts if text).lstrip(" ")

    fields = {"page": 1, "region": Region.BODY} | fields
    ocr = join_field("ocr") if ocr is None else ocr
    return Pair(
        paper_id, index, variant, truth=join_field("truth"), ocr=ocr, elements=elements, **fields
    )


def make_all_kinds_pair(**fields):
    return make_pair(
        make_element("The", "Tne"),
        make_element(r"$\alpha$", "a", Kind.MATH, "α"),
        make_element("-rich", space_before=False),
        make_element("atmosphere", "atmo- sphere", hyphenated=True),
        make_element("(Hubble 1929)", "(Hubble l929)", Kind.CITATION),
        make_element("in"),
        make_element("Table"),
        make_element("3", kind=Kind.REFERENCE),
        make_element(".", space_before=False),
        ocr="Tne a-rich atmo- sphere (Hubble l929) inTable 3.",
        **fields,
    )


def make_random_pairs(papers=12, sentences=20, variants=2):
    rng = random.Random(7)

    def add_ocr_error(text):
        return text.replace(*rng.choice(OCR_ERRORS)) if rng.random() < 0.4 else text

    def make_random_element():
        draw = rng.random()
        if draw < 0.06:
            return make_element(r"$\beta{2}$", rng.choice(["B?", "β2", ""]), Kind.MATH, "β2")
        if draw < 0.09:
            return make_element("(Jeans 1902)", add_ocr_error("(Jeans 1902)"), Kind.CITATION)
        if draw < 0.12:
            return make_element("12", add_ocr_error("12"), Kind.REFERENCE)
        if draw < 0.15:
            return make_element("nebula", "neb- " + rng.choice(["ula", "u1a"]), hyphenated=True)
        word = rng.choice(WORDS)
        return make_element(word, add_ocr_error(word))

    return [
        make_pair(
            *(make_random_element() for _ in range(rng.randint(1, 15))),
            paper_id=f"07{paper % 12 + 1:02}.{paper:04}",
            index=index,
            variant=variant,
            region=list(Region)[index % 5],
            fragment=index % 7 == 0,
            profile=rng.choice(["microfilm", "letterpress"]),
            license=[None, CC_BY, CC_BY_NC][paper % 3],
        )
        for paper in range(papers)
        for variant in range(variants)
        for index in range(sentences)
    ]


def write_dataset(directory, pairs, failed_outcomes=(), shards=3):
    """Write a dataset in the layout of `build`, with an outcome for each paper in `pairs`."""
    ids = [pair.paper_id for pair in pairs]
    outcome_fields = {"year": 2007, "pages": 4, "pages_read": 3, "drops": {"undefined citation": 2}}
    outcomes = [
        Outcome(id, Status.OK, pairs=ids.count(id), **outcome_fields) for id in dict.fromkeys(ids)
    ]
    size = len(pairs) // shards + 1
    for shard in range(shards):
        name = storage.join_uri(directory, "pairs", f"{shard}.avro")
        storage.write_bytes(name, encode_pairs(pairs[shard * size : (shard + 1) * size]))
    storage.write_bytes(
        storage.join_uri(directory, "papers/0.avro"),
        encode_outcomes([*outcomes, *failed_outcomes]),
    )
    description = {
        "format_version": FORMAT_VERSION,
        "settings": {"seed": 41},
        "versions": {"tesseract": "5.3.0"},
    }
    storage.write_bytes(
        storage.join_uri(directory, "dataset.json"), json.dumps(description).encode()
    )
    return directory
