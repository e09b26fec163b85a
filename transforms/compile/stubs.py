"""Mapping of class, package and macro file names to the stubs in `data/`."""

import re
from pathlib import Path

DATA = Path(__file__).parent / "data"

# These stubs override even an existing file, which would draw, decode or stamp something.
OVERRIDES = {
    "epsf": "epsf.sty epsf.tex psfig.sty psfig.tex epsfig.tex BoxedEPS.tex boxedeps.tex",
    "epsfig": "epsfig.sty",
    "driver": "dvips.def dvipdfm.def dvipdfmx.def dvipdf.def xetex.def dvipsone.def emtex.def",
    "pdfpages": "pdfpages.sty svg.sty",
    "pstricks": "pstricks.sty pstricks.tex pstricks-add.sty",
    "axodraw": "axodraw.sty axodraw2.sty axodraw4j.sty",
    "lineno": "lineno.sty linenoaa.sty",
    "stamps": "draftwatermark.sty draftcopy.sty xwatermark.sty background.sty watermark.sty "
    "showkeys.sty showlabels.sty refcheck.sty showframe.sty",
    "fontspec": "fontspec.sty xltxtra.sty xunicode.sty xeCJK.sty mathspec.sty",
    "unicodemath": "unicode-math.sty",
    "polyglossia": "polyglossia.sty",
    "biblatex": "biblatex.sty",
    "changes": "changes.sty",
    "bbm": "bbm.sty",
    "orcidlink": "orcidlink.sty",
    "minted": "minted.sty",
    "textgreek": "textgreek.sty",
    "": "epstopdf.sty epstopdf-base.sty auto-pst-pdf.sty pst-pdf.sty breakurl.sty pdfsync.sty "
    "cmap.sty mmap.sty",
}

# These stubs replace only a missing or failing file. The first match is used.
_LATEX_FAMILIES = {
    "aastex": r"aastex\w*|aas\d?(pp|ms)\w*|emulateapj\w*|apjpt4|aj_pt4?",
    "mnras": r"mn(2e|ras|-nat)?([-_\d]\w*)?",
    "aa": r"l-?aa\w*|aa([-_\d]\w*)?",
    "revtex": r"revtex[\w-]*",
    "elsart": r"elsart\w*|espcrc\d|cas-[sd]c",
    "iopart": r"iopart\w*|ioplppt|iopconf|jpconf",
    "jhep": r"jhep\w*|jcappub|jinst(pub)?|pos",
    "springer": r"sv(jour|mult|mono)\w*|llncs|lamuphys|sn-jnl|kluwer|crckapb|cl2emult",
    "worldscientific": r"ws-[\w-]+|sprocl|ltwol\w*|stwol|ijmp\w+",
    "conference": r"newpasp|paspconf|asp\d+|adassconf|iaus?|pasj\d*|pasa|raa|cjaa|an|mem|rmaa|"
    r"aipproc|moriond|eas|baltlat\d?",
    "siam": r"siam[\w-]*",
    "deluxetable": r"deluxetable",
    "cjk": r"CJK\w*",
    "germanstyle": r"n?german",
    "bbm": r"dsfont",
    "harvard": r"astrobib|astron|natbib209|mnrasbib|aabib\d*|harvard",
    "wrapping": r"picins|floatfig|slashbox",
    "epsf": r"psfig[\w-]+|epsf[\w-]+",
    "amssym": r"amssym|mssymb|amsfont|mathabx|newtxmath|newpxmath|stix2?|mathdesign|MnSymbol",
    "emlines": r"emlines?2?",
    "": r"apjfonts|onecolfloat\d?|psfonts|timesfonts",
}
_PLAIN_FAMILIES = {
    "phyzzx": r"phyzzx\w*",
    "astroplain": r"mn|mnras|[cl]?p-aa|aa",
    "epsf": _LATEX_FAMILIES["epsf"],
}
_PLAIN_ALIASES = {"lanlmac": "harvmac", "mssymb": "amssym"}

# Without these babel language files, `M"uller` would be rendered literally.
LANGUAGES = {
    f"{name}.ldf": rf"\opc@record{{stand_in:{name}.ldf}}\input ocrpairs-german.def\relax"
    for name in ("german", "germanb", "ngerman", "ngermanb")
}

# A paper that uses one of these without defining it relied on its class to load the package.
IMPLICIT_PACKAGES = {
    "amsmath": "align gather multline subequations split aligned bmatrix DeclareMathOperator "
    "numberwithin eqref dfrac tfrac operatorname binom",
    "amstext": "text",
    "amsbsy": "boldsymbol",
    "amssymb": "mathbb Bbb mathfrak lesssim gtrsim",
    "amsthm": "theoremstyle",
    "graphicx": "includegraphics resizebox rotatebox scalebox graphicspath",
    "epsfig": "epsfig psfig",
    "epsf": "epsfbox epsffile",
    "natbib": "citep citet citealt citealp citeauthor bibpunct setcitestyle",
    "biblatex": "printbibliography",
    "xcolor": "textcolor definecolor color",
    "url": "url",
    "hyperref": "href autoref hypersetup texorpdfstring",
    "cleveref": "cref Cref crefname",
    "bm": "bm",
    "booktabs": "midrule",
    "multirow": "multirow",
    "longtable": "longtable",
    "array": "newcolumntype",
    "rotating": "sidewaystable sidewaysfigure",
    "xspace": "xspace",
    "ifthen": "ifthenelse",
    "multicol": "multicols",
}


def make_overrides(text: str) -> dict[str, str]:
    """Return stubs, by file name, that override real packages when compiling the source `text`."""
    add_ons = re.findall(r"\bpst-[a-z0-9]{1,20}\b", text)
    families = {f"{name}.{suffix}": "pstricks" for name in add_ons for suffix in ("sty", "tex")}
    families |= {name: family for family, names in OVERRIDES.items() for name in names.split()}
    return {name: _make_loader(name, family) for name, family in families.items()}


def make_stub(name: str, *, plain: bool = False) -> str | None:
    """Return the stub TeX for the file `name`, or None if there is none. Every class has a stub."""
    stem, _, suffix = name.rpartition(".")
    record = rf"\csname opc@record\endcsname{{stand_in:{name}}}"
    if plain and stem in _PLAIN_ALIASES:
        return rf"{record}\input {_PLAIN_ALIASES[stem]} "
    for family, pattern in (_PLAIN_FAMILIES if plain else _LATEX_FAMILIES).items():
        if re.fullmatch(pattern, stem, re.IGNORECASE):
            return record + _make_loader(name, family)
    return record + _make_loader(name, "class") if suffix == "cls" else None


def make_missing_input_stub(name: str) -> str:
    return rf"\csname opc@missinginput\endcsname{{\detokenize{{{name}}}}}%"


def _make_loader(name: str, family: str) -> str:
    """Return TeX that loads the stub `family` once, saving and restoring the catcode of @."""
    once = f"opc@read@{family}"
    loading = (
        rf"\expandafter\edef\csname opc@after@{family}\endcsname{{\catcode64=\the\catcode64\relax}}"
        rf"\ifcsname {once}\endcsname\else\expandafter\def\csname {once}\endcsname{{}}"
        rf"\catcode64=11 \pdfprimitive\input ocrpairs-{family}.def\relax\fi"
        rf"\csname opc@after@{family}\endcsname"
    )
    options = r"\ifdefined\DeclareOption\csname opc@anyoptions\endcsname\fi"
    return f"{loading if family else ''}{options if name.endswith('.sty') else ''}%\n"
