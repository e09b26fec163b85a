"""Detect text that libxml2's HTML parser discards during error recovery in malformed hOCR."""

import codecs
import re
from typing import Any

from lxml import etree

from transforms.correct.documents.layout.elements import MalformedLayoutError

_HOCR_ATTRIBUTE = re.compile(r"""\bclass\s*=\s*(?:["'][\w\s-]*?)?\bocrx?_""", re.IGNORECASE)
_HOCR_CLASS = re.compile(r"[\w\s-]*?\bocrx?_", re.IGNORECASE)
_MAX_ATTRIBUTE_CHARACTERS = 1000


class HtmlValidator:
    """Validator that compares the hOCR element counts of the source and the parsed tree."""

    def __init__(self, encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._pending = ""
        self._source_count = self._parsed_count = 0

    def add_chunk(self, chunk: bytes) -> None:
        """Count the hOCR elements in `chunk`.

        Raise `UnicodeDecodeError` for invalid bytes, which the parser would silently replace.
        """
        text = self._pending + self._decoder.decode(chunk)
        # An attribute that is split between chunks is counted with the next chunk.
        split = text.rfind("<", -_MAX_ATTRIBUTE_CHARACTERS)
        text, self._pending = (text[:split], text[split:]) if split >= 0 else (text, "")
        self._source_count += len(_HOCR_ATTRIBUTE.findall(text))

    def add_node(self, node: Any) -> None:
        if node.tag is etree.Comment:
            # A comment that contains </body> was never closed.
            if "</body" not in (text := node.text or "").lower():
                self._parsed_count += len(_HOCR_ATTRIBUTE.findall(text))
        elif "<" in "".join([node.tag, *node.attrib]):
            raise MalformedLayoutError("an unescaped '<' or an unclosed tag hides text", node)
        else:
            self._parsed_count += bool(_HOCR_CLASS.match(node.get("class", "")))

    def check_no_text_loss(self, parser: Any, root: Any) -> None:
        for error in parser.feed_error_log.filter_from_fatals():
            raise MalformedLayoutError(f"line {error.line}: {error.message.strip()}")
        for sibling in root.itersiblings("*"):
            if len(sibling) or (sibling.text or "").strip():
                raise MalformedLayoutError(
                    "content follows </html>. Pass concatenated documents as separate files"
                )
        source_count = self._source_count + len(_HOCR_ATTRIBUTE.findall(self._pending))
        if self._parsed_count < source_count:
            raise MalformedLayoutError(
                f"only {self._parsed_count} of its {source_count} hOCR elements can be parsed. "
                "Check for an unclosed quote, tag or comment"
            )
