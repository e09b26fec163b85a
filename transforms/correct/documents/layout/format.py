"""Base classes that apply changes to a page's text to the underlying word elements."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from copy import deepcopy
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

from transforms.correct.documents.layout.elements import (
    get_local_name,
    insert_node_after,
    remove_node,
    replace_control_characters,
)
from transforms.correct.documents.layout.line_edits import (
    JoinChange,
    WordJoin,
    overlaps_read_only_word,
    split_into_line_edits,
)
from transforms.correct.documents.layout.rewrite import WordRewrite, rewrite_line
from transforms.correct.documents.page import Line, Page, Rectangle, Word, join_words
from transforms.correct.text.spans import Change


class PageEditor(ABC):
    def write_changes(self, page: Page, changes: Sequence[Change]) -> list[Change]:
        """Apply `changes` to `page` and return those that modified the file.

        A change that only joins a hyphenated word is omitted if the file already has markup for
        that hyphenation, or if the format has no such markup.
        """
        edits: defaultdict[int, list[Change]] = defaultdict(list)
        hyphenated_lines, applied_changes, joins = set(), [], list[tuple[int, WordJoin]]()
        for change in changes:
            change_edits = list(split_into_line_edits(page, change))
            if any(overlaps_read_only_word(page, edit) for edit in change_edits):
                continue
            is_modified = False
            for index, start, end, text, hyphen in change_edits:
                line = page.lines[index]
                if isinstance(change, JoinChange):
                    if is_modified := self.needs_join_mark(line, change.join):
                        joins.append((index, change.join))
                elif hyphen and self.needs_hyphenation_mark(line):
                    hyphenated_lines.add(index)
                    is_modified = True
                text += hyphen and self.get_line_end_hyphen(hyphen)
                if text != line.text[start:end]:
                    edits[index].append(Change(start, end, text, change.confidence))
                    is_modified = True
            applied_changes += [change] * is_modified
        if applied_changes:
            written = self.write_lines(page, edits, hyphenated_lines)
            for index, join in joins:
                if words := written.get(index, page.lines[index].words):
                    self.mark_join(words[-1] if join.is_head else words[0], join)
        return applied_changes

    @abstractmethod
    def write_lines(
        self, page: Page, edits: Mapping[int, Sequence[Change]], hyphenated_lines: Set[int]
    ) -> dict[int, list[Word]]:
        """Apply `edits` and return the new words of each edited line, by line index.

        `hyphenated_lines` are the indexes of lines that end in the first half of a word.
        """

    def get_line_end_hyphen(self, original: str) -> str:
        """Return the hyphen that this format writes at a line end in place of `original`."""
        return original

    def needs_hyphenation_mark(self, line: Line) -> bool:
        """Return whether hyphenation markup must be added to the last word of `line`."""
        return False

    def needs_join_mark(self, line: Line, join: WordJoin) -> bool:
        """Return whether `line` lacks up-to-date hyphenation markup for the word half in `join`."""
        return False

    def mark_join(self, half: Word, join: WordJoin) -> None:  # noqa: B027 (most formats have no markup)
        """Add markup to the word `half` that tags it as part of the hyphenated `join.word`."""


class XmlFormat(PageEditor):
    """An XML format, whose elements are edited in place."""

    name: str
    page_tag: str
    # Local names of the elements that hold text, and so must be inside a page.
    text_tags: tuple[str, ...] = ()
    id_attribute = "id"

    def read_header(self, root: Any) -> None:
        """Read the metadata that precedes the first page."""

    def is_page(self, node: Any) -> bool:
        return get_local_name(node) == self.page_tag

    def is_text_node(self, node: Any) -> bool:
        return get_local_name(node) in self.text_tags

    @abstractmethod
    def read_image_reference(self, node: Any) -> tuple[str, int | None]:
        """Return the image name of the page `node` and its one-based page number, or None."""

    @abstractmethod
    def read_page(self, node: Any) -> Page: ...

    def write_lines(
        self, page: Page, edits: Mapping[int, Sequence[Change]], hyphenated_lines: Set[int]
    ) -> dict[int, list[Word]]:
        written = {}
        for index, changes in edits.items():
            line = page.lines[index]
            ids = {node.get(self.id_attribute) for node in line.node.iter("*")}
            rewrites = list(rewrite_line(line, changes))
            words = [
                word for rewrite in rewrites for word in self._apply_rewrite(line, rewrite, ids)
            ]
            self.finish_line(line, join_words(words))
            written[index] = words
        return written

    def _apply_rewrite(self, line: Line, rewrite: WordRewrite, ids: set[str]) -> Sequence[Word]:
        if rewrite.new is rewrite.old:
            return rewrite.old
        if not line.has_words:
            self.set_line_text(line, join_words(rewrite.new))
            return rewrite.new
        old = {word.node: word for word in rewrite.old}
        unused, words = dict(old), list[Word]()
        for word in rewrite.new:
            if unused.pop(word.node, None):
                words.append(word)
            else:
                words.append(replace(word, node=self._copy_word_node(words[-1].node, word, ids)))
        for node in unused:
            self.remove_word(node)
        for word in words:
            old_word = old.get(word.node)
            if word.box and (not old_word or word.box != old_word.box):
                self.set_box(word.node, word.box)
            if not old_word or word.text != old_word.text:
                self.set_text(word.node, word.text)
        for left, right in pairwise(words):
            if not right.is_attached:
                self.insert_space(line, left, right)
            else:
                self.remove_space(left, right)
        return words

    def _copy_word_node(self, previous: Any, word: Word, ids: set[str]) -> Any:
        node = deepcopy(word.node)
        for inner in node.iterdescendants("*"):
            inner.attrib.pop(self.id_attribute, None)
        if name := node.get(self.id_attribute):
            name = replace_control_characters(name)
            names = (f"{name}_part{index}" for index in count(2))
            node.set(
                self.id_attribute, next(candidate for candidate in names if candidate not in ids)
            )
            ids.add(node.get(self.id_attribute))
        insert_node_after(previous, node)
        return node

    @abstractmethod
    def set_text(self, node: Any, text: str) -> None: ...

    @abstractmethod
    def set_box(self, node: Any, box: Rectangle) -> None:
        """Set the box of `node`, and remove stale geometry such as character boxes."""

    def set_line_text(self, line: Line, text: str) -> None:
        self.set_text(line.node, text)

    def remove_word(self, node: Any) -> None:
        remove_node(node)

    def insert_space(self, line: Line, left: Word, right: Word) -> None:
        """Insert a space between `left` and `right` if the format requires one."""

    def remove_space(self, left: Word, right: Word) -> None:
        """Remove the space markup, if any, between the words `left` and `right`."""

    def finish_line(self, line: Line, text: str) -> None:
        """Write `text` to the elements that store a line-level copy of the words of `line`."""
