"""A regex-based summary of a TeX file, used to choose the main file without parsing."""

import posixpath
import re
from dataclasses import dataclass

_COMMENT = re.compile(r"%(?<!\\%)[^\n]*|\\\\%[^\n]*")
_UNEXECUTED_TEXT = re.compile(
    r"\\begin\s*\{(verbatim\*?|Verbatim|lstlisting|minted|comment|filecontents\*?)\}"
    r".*?(?:\\end\s*\{\1\}|\Z)"
    r"|\\verb\*?([^a-zA-Z\s])[^\n]{0,200}?\2"
    r"|\n[ \t]*\\iffalse\b.*?(?:\\fi\b|\\else\b|\Z)",
    re.DOTALL,
)
_END = re.compile(r"\n\\end\s*\{document\}")
_OPTIONS = r"\s*+(?:\[([^\]]{0,1000}+)\]\s*+)?"
_NAMES = r"\{([^{}]{1,500}+)\}"
_CLASS = re.compile(rf"\\documentclass{_OPTIONS}{_NAMES}")
_STYLE = re.compile(rf"\\documentstyle{_OPTIONS}{_NAMES}")
_PACKAGES = re.compile(rf"\\(?:usepackage|RequirePackage){_OPTIONS}{_NAMES}")
_INCLUDE = re.compile(
    rf"\\(?:sub)?(?:import|inputfrom|includefrom)\*?\s*+\{{([^{{}}]{{0,500}}+)\}}\s*+{_NAMES}"
    rf"|\\(?:input|include|subfile|subfileinclude|includestandalone|InputIfFileExists)\s*+{_NAMES}"
    r"|\\input\s++([^\s\\{}]+)"
)
_BEGIN = re.compile(r"\\begin\s*\{document\}")
_PLAIN_END = re.compile(r"\\(?:bye|enddocument|endpaper|end(?!\s*\{))(?![a-zA-Z])")
_LATEX_COMMAND = re.compile(r"\\(?:begin|(?:sub)*section|chapter|label|emph|text(?:it|bf))\*?\s*\{")
_PROSE_WORD = re.compile(r" [a-z]{2,}+(?=[ \n])")
_LAYOUT_OPTION = re.compile(r"\d+pt|\w+paper|(one|two)(side|column)|fleqn|leqno|titlepage")
_SUPPLEMENTARY_TEXT = re.compile(
    r"\\title\b[^\n]{0,120}?(?:instructions?\s+(?:for|to)\s+(?:authors|contributors|producing)"
    r"|guide(?:lines)?\s+(?:for|to)\s+authors|author'?s?'?\s+guide|title\s+(?:goes\s+)?here"
    r"|\\LaTeX|\b(?:article|paper|manuscript)\s+template|\b(?:sample|example)\s+article"
    r"|\bsupp(?:lement(?:ary|al)|orting)\s+(?:information|material))"
    r"|\bDear\s+(?:Editor|Referee|Reviewer)|\\begin\{letter\}"
    r"|\b(?:Response|Reply)\s+to\s+(?:the\s+)?(?:Referee|Reviewer)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Outline:
    document_class: str
    document_style: str
    styles: tuple[str, ...]
    includes: tuple[str, ...]
    begins_document: bool
    ends_plain_job: bool
    uses_latex_commands: bool
    includes_pdf: bool
    is_supplementary: bool
    word_count: int


def outline_source(source: bytes) -> Outline:
    text = source.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    text = _UNEXECUTED_TEXT.sub(" ", _COMMENT.sub("", "\n" + text))
    text = _END.split(text, maxsplit=1)[0]
    class_match, style_match = _CLASS.search(text), _STYLE.search(text)
    lists = [style_match[1] or ""] if style_match and not class_match else []
    lists += [match[2] for match in _PACKAGES.finditer(text)]
    styles = (name.strip() for names in lists for name in names.split(","))
    return Outline(
        document_class=class_match[2].strip() if class_match else "",
        document_style=style_match[2].strip() if style_match else "",
        styles=tuple(name for name in styles if name and not _LAYOUT_OPTION.fullmatch(name)),
        includes=tuple(
            posixpath.join(directory, (imported or braced or bare).strip(' "'))
            for directory, imported, braced, bare in _INCLUDE.findall(text)
        ),
        begins_document=bool(_BEGIN.search(text)),
        ends_plain_job=bool(_PLAIN_END.search(text)),
        uses_latex_commands=bool(_LATEX_COMMAND.search(text)),
        includes_pdf="\\includepdf" in text,
        is_supplementary=bool(_SUPPLEMENTARY_TEXT.search(text, 0, 20_000)),
        word_count=len(_PROSE_WORD.findall(text)),
    )
