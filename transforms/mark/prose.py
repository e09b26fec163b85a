"""Traversal of a parsed paper to collect its prose passages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_letters

from transforms.core.records import Region
from transforms.mark.formulas import find_nonportable_commands, join_formulas, serialize_formula
from transforms.mark.heuristics import contains_prose, is_prose, starts_as_prose, trim_macros
from transforms.mark.manual_references import ManualReferenceDetector
from transforms.mark.passages import Gap, Part, PartKind, Passage
from transforms.parse.tokens import Span
from transforms.parse.tree import Command, Document, Environment, Group, Math, Node, Space, Text
from transforms.parse.vocabulary import COMMANDS, ENVIRONMENTS, Role, is_conditional

_REGIONS = {
    Role.HEADING: Region.HEADING,
    Role.CAPTION: Region.CAPTION,
    Role.FOOTNOTE: Region.FOOTNOTE,
    Role.ABSTRACT: Region.ABSTRACT,
}
_LISTS = frozenset(
    ["itemize", "enumerate", "description", "list", "quote", "quotation", "center", "verse"]
)
_PRINT_BIBLIOGRAPHY = ("\\bibliography", "\\printbibliography")
_NAMES_REFERENCES = re.compile(r"(?i)(my|the)?(refs|ref(erence)?s?list|bib(lio\w*)?)")
_LABEL_IN_MATH = re.compile(
    r"(?:\{\})?[\^{( ]*\\(?:(cite\w*|onlinecite)|ref|eqref)\{[^{}]*\}[}) ]*"
)


def find_prose(
    document: Document, *, bibliography: bool = True
) -> tuple[list[Passage], list[Span]]:
    """Return the prose passages in source order, and the spans of macros that output references.

    If `bibliography` is false, a reference list written as plain paragraphs is treated as body
    text.
    """
    visitor = _ProseVisitor(document, bibliography)
    flow = _TextFlow(Region.BODY, is_suppressed=document.has_preamble)
    visitor.visit_nodes(document.nodes, flow)
    visitor.end_passage(flow)
    return [passage for slot in visitor.slots for passage in slot], visitor.reference_lists


@dataclass
class _TextFlow:
    """The traversal state of the document body, or of a caption or footnote within it."""

    region: Region
    is_suppressed: bool = False
    parts: list[Part] = field(default_factory=list)
    gap: Gap = Gap.NONE
    after_interruption: bool = False
    slot: int = 0
    # The last word that a macro produced before the first part.
    label: str = ""


class _ProseVisitor:
    def __init__(self, document: Document, bibliography: bool) -> None:
        self.bibliography = bibliography
        self.sources = document.sources
        self.slots: list[list[Passage]] = []
        self.reference_lists: list[Span] = []
        self.reference_detector = ManualReferenceDetector(document.sources)
        # The last macro call that ended a passage. An adjacent mark would not cover its text.
        self.breaking_call: Span | None = None

    def visit_nodes(self, nodes: Iterable[Node], flow: _TextFlow) -> None:
        for node in nodes:
            if isinstance(node, Text):
                self._visit_text(node, flow)
            elif isinstance(node, Space):
                flow.gap = max(flow.gap, Gap.SPACE)
            elif isinstance(node, Command):
                self._visit_command(node, flow)
            elif isinstance(node, Math):
                self._visit_math(node, flow)
            elif isinstance(node, Group):
                self.visit_nodes(node.children, flow)
                self._extend_last_part(flow, node.span)
            else:
                self._visit_environment(node, flow)

    def end_passage(
        self, flow: _TextFlow, cause: Span | None = None, interrupts: bool = False
    ) -> None:
        parts = flow.parts
        if cause and not cause.literal:
            self.breaking_call = cause
        while parts and parts[-1].span == self.breaking_call:
            parts.pop()
        parts = trim_macros(parts, flow.region)
        if parts and is_prose(parts, flow.region):
            passage = Passage(flow.region, tuple(parts), flow.after_interruption, interrupts)
            self.slots[flow.slot] = (
                self.reference_detector.classify_passage(passage)
                if self.bibliography
                else [passage]
            )
        flow.after_interruption = interrupts or (flow.after_interruption and not parts)
        flow.parts, flow.gap, flow.label = [], Gap.NONE, ""

    def _add_part(
        self, flow: _TextFlow, kind: PartKind, text: str, span: Span, drop_reason: str = ""
    ) -> None:
        if flow.is_suppressed:
            return
        if not flow.parts:
            # Text from a macro that starts a paragraph is a label, except in a heading.
            is_label = flow.region is not Region.HEADING or kind is PartKind.MACRO
            if span == self.breaking_call and is_label:
                flow.label = text
                return
            if flow.label.isalpha() and flow.label.islower():  # It continues, as in "Note that".
                drop_reason = drop_reason or "not_marked"
            flow.slot = len(self.slots)
            self.slots.append([])
        last = flow.parts[-1] if flow.parts else None
        # A single letter or a bare command after an unknown command may be its argument.
        follows_macro = last is not None and last.kind is PartKind.MACRO and not flow.gap
        opens = span != self.breaking_call and not (follows_macro and len(text) == 1)
        closes = self._can_close_span(span)
        is_bare = kind is PartKind.MACRO and not closes
        if (
            last
            and follows_macro
            and is_bare
            and not last.allows_closing_mark
            and last.span.file == span.file
        ):
            flow.parts[-1] = replace(last, span=last.span.extend_to_span(span))
            return
        flow.parts.append(Part(kind, text, span, flow.gap, drop_reason, opens, closes))
        flow.gap = Gap.NONE

    def _can_close_span(self, span: Span) -> bool:
        """Return whether a TeX marker command can be inserted at the end of `span`.

        A marker after a control word would stop TeX from skipping the next space.
        """
        source, end = self.sources[span.file], span.end
        tail = source[max(0, end - 40) : end]
        return not tail.rstrip("@" + ascii_letters).endswith("\\") and not tail.endswith("\\ ")

    def _pop_mergeable_part(self, flow: _TextFlow, kind: PartKind, span: Span) -> Part | None:
        """Pop and return the last item of `flow.parts` if text at `span` can be merged with it.

        The item must have the same `kind` and source file, and no whitespace may follow it.
        """
        if flow.gap or not flow.parts or flow.is_suppressed:
            return None
        last = flow.parts[-1]
        if last.kind is not kind or last.span.file != span.file:
            return None
        return flow.parts.pop()

    def _visit_text(self, node: Text, flow: _TextFlow) -> None:
        if last := self._pop_mergeable_part(flow, PartKind.TEXT, node.span):
            span = last.span.extend_to_span(node.span)
            text, closes = last.text + node.text, self._can_close_span(span)
            flow.parts.append(
                Part(
                    last.kind, text, span, last.gap, last.problem, last.allows_opening_mark, closes
                )
            )
        else:
            self._add_part(flow, PartKind.TEXT, node.text, node.span)

    def _extend_last_part(self, flow: _TextFlow, span: Span) -> None:
        r"""Extend the last item of `flow.parts` to include `span`, if that is a `}` or `\/`.

        This keeps a marker command from suppressing the italic correction.
        """
        if flow.parts and not flow.gap and span.literal:
            last = flow.parts[-1]
            between = self.sources[span.file][last.span.end : span.end]
            if last.span.file == span.file and between in ("}", "\\/"):
                wider = last.span._replace(end=span.end)
                flow.parts[-1] = replace(last, span=wider, allows_closing_mark=True)

    def _visit_math(self, node: Math, flow: _TextFlow) -> None:
        if node.display:
            self.end_passage(flow, node.span, interrupts=True)
            return
        formula = serialize_formula(node.tokens)
        if label := _LABEL_IN_MATH.fullmatch(formula):
            self._add_part(
                flow, PartKind.CITATION if label[1] else PartKind.REFERENCE, "", node.span
            )
            return
        problem = "formula_not_self_contained" if find_nonportable_commands(formula) else ""
        problem = problem if node.closed else "unclosed_formula"
        if last := self._pop_mergeable_part(flow, PartKind.MATH, node.span):
            span = last.span.extend_to_span(node.span)
            flow.parts.append(
                replace(
                    last,
                    text=join_formulas(last.text, formula),
                    span=span,
                    problem=last.problem or problem,
                    allows_closing_mark=self._can_close_span(span),
                )
            )
        else:
            self._add_part(flow, PartKind.MATH, formula, node.span, problem)

    def _visit_environment(self, node: Environment, flow: _TextFlow) -> None:
        usage = ENVIRONMENTS.get(node.name)
        role = usage.role if usage else Role.BREAK
        if node.name == "document":
            flow.is_suppressed = False
        elif role is Role.FLOAT:
            self._visit_separate_flow(
                node.children, Region.CAPTION, is_suppressed=flow.is_suppressed
            )
            flow.gap = max(flow.gap, Gap.UNKNOWN)
            return
        interrupts = role is Role.TABLE or node.name in _LISTS
        self.end_passage(flow, node.span, interrupts)
        if role is Role.ABSTRACT:
            self._visit_separate_flow(node.children, Region.ABSTRACT)
        elif role is Role.TABLE:
            self.reference_detector.end_list()
            self._visit_separate_flow(node.children, flow.region, is_suppressed=True)
        else:
            if _NAMES_REFERENCES.fullmatch(node.name):
                self.reference_detector.begin_list()
            self.visit_nodes(node.children if usage else self._consume_arguments(node, flow), flow)
            self.end_passage(flow, node.span, interrupts)

    def _consume_arguments(self, node: Environment, flow: _TextFlow) -> Sequence[Node]:
        """Consume an unknown environment's title or option groups; return the remaining nodes."""
        for index, child in enumerate(node.children):
            if not isinstance(child, Group) or starts_as_prose(child):
                return node.children[index:]
            if contains_prose(child):
                self.visit_nodes(child.children, flow)
                flow.gap = Gap.MAYBE_BREAK
        return ()

    def _visit_separate_flow(
        self, nodes: Iterable[Node], region: Region, is_suppressed: bool = False
    ) -> None:
        flow = _TextFlow(region, is_suppressed)
        self.visit_nodes(nodes, flow)
        self.end_passage(flow)

    def _visit_command(self, node: Command, flow: _TextFlow) -> None:
        usage = COMMANDS.get(node.name)
        match usage.role if usage else None:
            case None:
                self._visit_unknown_command(node, flow)
            case Role.SILENT:
                self._extend_last_part(flow, node.span)
            case Role.STYLE:
                for argument in node.arguments:
                    self.visit_nodes(argument.children, flow)
                    if argument.span.end == node.span.end:  # Else a mark becomes an argument.
                        self._extend_last_part(flow, argument.span)
            case Role.SPACE:
                flow.gap = max(flow.gap, Gap.SPACE)
            case Role.GLUE:
                if node.name == "\\xspace" and flow.parts:  # It would treat a mark as a word.
                    flow.parts[-1] = replace(flow.parts[-1], allows_closing_mark=False)
                flow.gap = max(flow.gap, Gap.SPACE if node.name == "\\\\" else Gap.UNKNOWN)
            case Role.BREAK | Role.DISPLAY as role:
                self.end_passage(flow, node.span, role is Role.DISPLAY)
                if node.name in _PRINT_BIBLIOGRAPHY:
                    self.reference_detector.end_list()
                for argument in node.arguments:
                    self.visit_nodes(argument.children, flow)
                    self.end_passage(flow)
            case Role.ENTRY:
                self.end_passage(flow, node.span)
                self.reference_detector.begin_list()
            case Role.REFERENCE_LIST:
                self.end_passage(flow, node.span)
                self.reference_lists.append(node.span)
            case Role.CITATION:
                self._add_part(flow, PartKind.CITATION, "", node.span)
            case Role.REFERENCE:
                self._add_part(flow, PartKind.REFERENCE, "", node.span)
            case Role.PRINTED:
                self._add_part(flow, PartKind.MACRO, node.name, node.span)
            case Role.STRUCK:
                self._add_part(flow, PartKind.MACRO, "", node.span, "struck_out")
            case role:
                self._visit_region(node, flow, _REGIONS[role])

    def _visit_region(self, node: Command, flow: _TextFlow, region: Region) -> None:
        arguments: Sequence[Group] = node.arguments
        if region is not Region.FOOTNOTE:
            self.end_passage(flow, node.span)
        else:
            arguments = arguments[-1:]  # In plain TeX the first argument is the footnote symbol.
            if flow.parts and node.name != "\\footnotetext":
                self._add_part(flow, PartKind.REFERENCE, "", node.span)
        for argument in arguments:
            self._visit_separate_flow(argument.children, region)

    def _visit_unknown_command(self, node: Command, flow: _TextFlow) -> None:
        if is_conditional(node.name):
            flow.gap = max(flow.gap, Gap.UNKNOWN)
            return
        prose = [group for group in node.arguments if contains_prose(group)]
        if not prose:
            self._add_part(flow, PartKind.MACRO, "", node.span)
        for group in prose:
            flow.gap = Gap.MAYBE_BREAK
            self.visit_nodes(group.children, flow)
            flow.gap = Gap.MAYBE_BREAK
