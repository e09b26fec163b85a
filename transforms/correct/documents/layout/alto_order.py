"""Order the lines of an ALTO page by ReadingOrder, then IDNEXT, then document order."""

from collections.abc import Iterator, Mapping
from typing import Any

from transforms.correct.documents.layout.elements import qualify_tag

_BLOCKS = ("{*}TextBlock", "{*}ComposedBlock", "{*}Illustration", "{*}GraphicalElement")


def read_reading_order_ranks(root: Any) -> dict[str, int]:
    """Return the rank of each ID in ReadingOrder. The first occurrence takes precedence."""
    ranks: dict[str, int] = {}
    for node in root.iterfind("{*}ReadingOrder//*"):
        for name in node.get("REF", "").split():
            ranks.setdefault(name, len(ranks))
    return ranks


def order_lines(page: Any, ranks: Mapping[str, int]) -> list[Any]:
    """Return the lines of `page` in reading order. Lines missing from `ranks` come last."""
    tag = qualify_tag(page, "TextLine")
    is_chained = any(block.get("IDNEXT") for block in page.iter(*_BLOCKS))
    lines = list(_iter_chained_lines(page, tag) if is_chained else page.iter(tag))

    def get_rank(line: Any) -> int:
        nearest_first = (line, *line.iterdescendants("*"), *line.iterancestors())
        candidate_ranks = (ranks.get(item.get("ID")) for item in nearest_first)
        return next((item for item in candidate_ranks if item is not None), len(ranks))

    return sorted(lines, key=get_rank) if ranks else lines


def _iter_chained_lines(page: Any, line_tag: str) -> Iterator[Any]:
    """Yield lines depth-first, following each block with its IDNEXT successor."""
    by_id = {node.get("ID"): node for node in page.xpath(".//*[@ID]")}
    following = {node: by_id.get(node.get("IDNEXT")) for node in page.xpath(".//*[@IDNEXT]")}
    successors = set(following.values())
    # A cycle has no first block, so every linked block is also at the bottom of the stack.
    stack, seen = [*reversed(following), page], set()
    while stack:
        node = stack.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if node.tag == line_tag:
            yield node
        inner = [child for child in node.iterchildren("*") if child not in successors]
        stack += [following.get(node), *reversed(inner)]
