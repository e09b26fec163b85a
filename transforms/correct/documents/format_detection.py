"""Detect a file's format from its first bytes. Markup is never treated as plain text."""

import re

from transforms.core.errors import UserError

HOCR, ALTO, PAGE, DJVU, PDF = "hOCR", "ALTO", "PAGE", "DjVu XML", "PDF"

_FORMAT_BY_ROOT = {"alto": ALTO, "pcgts": PAGE, "djvuxml": DJVU}
_ABBYY, _ARCHIVE = "ABBYY FineReader XML", "an archive (extract it first)"
_UNSUPPORTED_ROOTS = {"html": "HTML without hOCR's classes", "tei": "TEI", "tei.2": "TEI"}
_UNSUPPORTED_SIGNATURES = {
    b"{\\rtf": "RTF",
    b"AT&TFORM": "a DjVu file (djvutoxml gives its DjVu XML)",
}
_UNSUPPORTED_SUFFIXES = {
    **dict.fromkeys([".doc", ".docx", ".odt"], "a word processor's file"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".tar.gz", ".7z"], _ARCHIVE),
    ".epub": "an EPUB book",
}
# Unsupported formats that can contain OCR text, regardless of the file name.
UNSUPPORTED_OCR_FORMATS = frozenset(
    {_ABBYY, "TEI", *_UNSUPPORTED_SIGNATURES.values(), *_UNSUPPORTED_SUFFIXES.values()}
)
# Root elements of library metadata. Any other XML may be an engine-specific OCR format.
_METADATA_ROOTS = {
    "mets": "METS",
    **dict.fromkeys(["mods", "modscollection"], "MODS"),
    **dict.fromkeys(["record", "collection"], "a catalogue record"),
    **dict.fromkeys(["dc", "dublin_core"], "Dublin Core"),
    **dict.fromkeys(["schema", "stylesheet"], "an XML schema or stylesheet"),
    **dict.fromkeys(
        "batch ead files fits jhove metadata mix oai-pmh premis rdf reviews trpdocmetadata "
        "xmpmeta".split(),
        "metadata",
    ),
}
_FILE_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\s\0]*+(<|%PDF-)")
_ROOT = re.compile(
    r"(?P<prolog>(?:\s*+(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>))*+)\s*"
    r"<(?:[\w.-]+:)?(?P<name>[\w.-]+)(?P<attributes>\s+[\w:.-]+\s*=[^>]*)?\s*/?>",
    re.DOTALL | re.IGNORECASE,
)
_END_TAG = re.compile(r"</[\w:.-]+>")
_HOCR_CLASS = re.compile(r"""class\s*=\s*["']?[^"'>]*\bocrx?_""")


class UnsupportedFormatError(UserError):
    """A file has an unsupported format. In an input directory it is skipped with a warning."""

    def __init__(self, uri: str, kind: str, may_hold_ocr: bool = True) -> None:
        super().__init__(uri, kind, may_hold_ocr)
        self.may_hold_ocr = may_hold_ocr
        self.location = uri
        self.kind = kind

    def __str__(self) -> str:
        return (
            f"{self.location} is {self.kind}, which is not read: give text, JSON Lines, hOCR, "
            "ALTO, PAGE, DjVu XML or a PDF with a text layer"
        )


def detect_format(header: bytes, uri: str) -> str | None:
    """Return the format name for a file's `header` bytes, or None for plain text.

    Raise `UnsupportedFormatError` for a known but unsupported format.
    """
    opening = _FILE_START.match(header)
    if not opening:
        for signature, kind in _UNSUPPORTED_SIGNATURES.items():
            if header.startswith(signature):
                raise UnsupportedFormatError(uri, kind)
        for suffix, kind in _UNSUPPORTED_SUFFIXES.items():
            if uri.lower().endswith(suffix):
                raise UnsupportedFormatError(uri, kind)
        return None
    if opening[1] != b"<":
        return PDF
    text = header[opening.start(1) :].replace(b"\0", b"").decode("latin-1")
    root = _ROOT.match(text)
    if not root:
        if text.startswith(("<?xml", "<!")):
            raise UnsupportedFormatError(uri, "markup of an unknown kind")
        return None
    name = root["name"].lower()
    if name in _FORMAT_BY_ROOT:
        return _FORMAT_BY_ROOT[name]
    if name != "stylesheet" and _HOCR_CLASS.search(text):
        return HOCR
    if not (root["prolog"] or root["attributes"] or _END_TAG.search(text)):
        return None  # Such as a text that starts with `<unk>`.
    if "finereader" in (root["attributes"] or "").lower():
        raise UnsupportedFormatError(uri, _ABBYY)
    if name in _METADATA_ROOTS:
        raise UnsupportedFormatError(uri, _METADATA_ROOTS[name], may_hold_ocr=False)
    if name == "book" and "<bookData" in text:
        raise UnsupportedFormatError(uri, "the Internet Archive's scan data", may_hold_ocr=False)
    raise UnsupportedFormatError(
        uri, _UNSUPPORTED_ROOTS.get(name, f"XML with the root <{root['name']}>")
    )
