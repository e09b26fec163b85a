"""Writers of small layout files, and parsers that are independent of the code under test."""

import ctypes
import io
import re
from itertools import count
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pypdfium2
from pypdfium2 import raw

from transforms.correct.batch.correcting import CorrectionOptions
from transforms.correct.batch.local import correct_streams
from transforms.correct.batch.plan import plan_tasks
from transforms.correct.text.spans import Change

CHARACTER_WIDTH, LINE_PITCH = 20, 50
WIDTH, HEIGHT = 1200, 800
XHTML = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 '
    'Transitional//EN" "xhtml1-transitional.dtd">\n<html xmlns="http://www.w3.org/1999/xhtml" '
    'lang="en"><head><title></title></head><body>{}</body></html>'
)
ALTO = (
    '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><MeasurementUnit>pixel'
    "</MeasurementUnit></Description><Layout>{}</Layout></alto>"
)
PAGE = (
    '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
    f'<Page imageFilename="scan.png" imageWidth="{WIDTH}" imageHeight="{HEIGHT}">'
    "{}</Page></PcGts>"
)


class StubCorrector:
    """A stub corrector that applies fixed (old, new) string replacements."""

    def __init__(self, *replacements):
        self.replacements = dict(replacements)

    def find_changes(self, texts):
        pattern = "|".join(map(re.escape, self.replacements)) or "(?!)"
        return [
            [Change(*m.span(), self.replacements[m[0]], 0.7) for m in re.finditer(pattern, text)]
            for text in texts
        ]


def correct_layout_file(directory, content, corrector, name="in.xml"):
    """Correct `content` and return the output text. The change log is `directory`/log."""
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    tasks = plan_tasks(directory / name, str(directory / "out"))
    correct_streams(corrector, tasks, CorrectionOptions(), str(directory / "log"))
    return (directory / "out").read_bytes().decode(errors="replace")


def lay_out_text(text):
    """Lay out `text` in fixed pitch, as nested pages, paragraphs and lines of (id, word, box)."""
    ids = count()

    def lay_out_line(line, row):
        return [
            (
                f"w{next(ids)}",
                m[0],
                (
                    CHARACTER_WIDTH * m.start(),
                    LINE_PITCH * row,
                    CHARACTER_WIDTH * m.end(),
                    LINE_PITCH * row + 30,
                ),
            )
            for m in re.finditer(r"\S+", line)
        ]

    def lay_out_page(page):
        rows = count(1)
        return [
            [lay_out_line(line, next(rows)) for line in paragraph.split("\n")]
            for paragraph in page.split("\n\n")
        ]

    return [lay_out_page(page) for page in text.split("\f")]


def _format_pages(text, page, paragraph, line, word, space="\n"):
    def format_lines(paragraph_lines):
        return "\n".join(
            line.format(space.join(word(*w) for w in words)) for words in paragraph_lines
        )

    return "\n".join(
        page.format(
            "\n".join(
                paragraph.format(format_lines(paragraph_lines)) for paragraph_lines in paragraphs
            )
        )
        for paragraphs in lay_out_text(text)
    )


def make_hocr(text):
    def format_word(name, word, box):
        title = "bbox {} {} {} {}; x_wconf 90".format(*box)
        return f"<span class='ocrx_word' id='{name}' title='{title}'>{escape(word)}</span>"

    page = f"<div class='ocr_page' title='image \"scan.png\"; bbox 0 0 {WIDTH} {HEIGHT}'>{{}}</div>"
    line = "<span class='ocr_line'>{}</span>"
    return XHTML.format(_format_pages(text, page, "<p class='ocr_par'>{}</p>", line, format_word))


def make_alto(text):
    def format_word(name, word, box):
        position = f'HPOS="{box[0]}" VPOS="{box[1]}" WIDTH="{box[2] - box[0]}" HEIGHT="30"'
        return f'<String ID="{name}" {position} WC="0.9" CONTENT={quoteattr(word)}/>'

    page = f'<Page WIDTH="{WIDTH}" HEIGHT="{HEIGHT}"><PrintSpace>{{}}</PrintSpace></Page>'
    block, line = "<TextBlock>{}</TextBlock>", "<TextLine>{}</TextLine>"
    return ALTO.format(_format_pages(text, page, block, line, format_word, "<SP/>"))


def make_djvu_xml(text):
    def format_word(_, word, box):
        return f'<WORD coords="{box[0]},{box[3]},{box[2]},{box[1]}">{escape(word)}</WORD>'

    page = f'<OBJECT width="{WIDTH}" height="{HEIGHT}"><HIDDENTEXT>{{}}</HIDDENTEXT></OBJECT><MAP/>'
    pages = _format_pages(text, page, "<PARAGRAPH>{}</PARAGRAPH>", "<LINE>{}</LINE>", format_word)
    return f"<DjVuXML><BODY>{pages}</BODY></DjVuXML>"


def make_text_equiv(text):
    return f"<TextEquiv><Unicode>{escape(text)}</Unicode></TextEquiv>"


def make_page_xml(text):
    def format_word(name, word, box):
        points = "{0},{1} {2},{1} {2},{3} {0},{3}".format(*box)
        return f'<Word id="{name}"><Coords points="{points}"/>{make_text_equiv(word)}</Word>'

    def format_region(lines):
        texts = [" ".join(w[1] for w in words) for words in lines]
        inner = (
            f"<TextLine>{''.join(format_word(*w) for w in words)}{make_text_equiv(text)}</TextLine>"
            for words, text in zip(lines, texts, strict=True)
        )
        return "<TextRegion>{}{}</TextRegion>".format(
            "".join(inner), make_text_equiv("\n".join(texts))
        )

    return PAGE.format(
        "".join(format_region(lines) for page in lay_out_text(text) for lines in page)
    )


def make_text_pdf(lines, rotation=0):
    document, buffer = pypdfium2.PdfDocument.new(), io.BytesIO()
    page = document.new_page(300, 200)
    for row, line in enumerate(lines):
        text = raw.FPDFPageObj_NewTextObj(document.raw, b"Helvetica", 12)
        letters = ctypes.create_string_buffer((line + "\0").encode("utf-16-le"))
        raw.FPDFText_SetText(text, ctypes.cast(letters, raw.FPDF_WIDESTRING))
        raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 50, 150 - 14 * row)
        raw.FPDFPage_InsertObject(page.raw, text)
    page.gen_content()
    page.set_cropbox(20, 30, 280, 190)
    page.set_rotation(rotation)
    document.save(buffer)
    return buffer.getvalue()


WRITERS = [make_hocr, make_alto, make_page_xml, make_djvu_xml]


def parse_markup(markup):
    root = ElementTree.fromstring(markup)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def extract_word_lines(markup):
    """Return each line's (word, box) tuples. An ALTO HYP is appended to the preceding word."""
    lines = [
        element
        for element in parse_markup(markup).iter()
        if element.tag in ("TextLine", "LINE") or element.get("class") == "ocr_line"
    ]
    word_lines = []
    for line in lines:
        words = [word for word in map(_parse_word, line) if word and word[0]]
        if (hyphen := line.find("HYP")) is not None:
            words.append(
                (words[-1][0] + hyphen.get("CONTENT"), words.pop()[1]) if words else ("-", None)
            )
        word_lines.append(words)
    return word_lines


def extract_layout_text(markup):
    return "\n".join(" ".join(word for word, _ in line) for line in extract_word_lines(markup))


def _parse_word(element):
    def parse_integers(text):
        return [int(number) for number in re.findall(r"\d+", text)]

    if element.tag == "String":
        x, y, width, height = (int(element.get(n)) for n in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
        return element.get("CONTENT"), (x, y, x + width, y + height)
    if element.tag == "WORD":
        left, bottom, right, top = parse_integers(element.get("coords"))[:4]
        return element.text, (left, top, right, bottom)
    if element.tag == "Word":
        points = parse_integers(element.find("Coords").get("points"))
        return element.findtext("TextEquiv/Unicode"), (*points[:2], *points[4:6])
    if element.get("class") == "ocrx_word":
        return "".join("".join(element.itertext()).split()), tuple(
            parse_integers(element.get("title"))[:4]
        )
    return None
