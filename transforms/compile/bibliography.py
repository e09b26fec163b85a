"""Selection or generation of the .bbl file that resolves the most citations."""

import re

from transforms.compile.biblatex import add_bibtex_fields, convert_to_bib, is_biblatex
from transforms.compile.engine import FIRST, TexEngine
from transforms.compile.sources import Sources, read_source, split_names, write_source

_CITATION = re.compile(
    r"\\(?!setcitestyle|citestyle|citetext|citename)[A-Za-z]{0,20}[Cc]ite[A-Za-z]*\*?\s*"
    r"(?:<[^<>]*>)?(?:\[[^\[\]]*\]\s*){0,2}\{([^{}#\\]*)\}"
)
_MULTICITE_KEYS = re.compile(r"[Cc]ites(?:\[[^\[\]]*\]|\{[^{}#\\]*\})+")
_ITEM = re.compile(
    r"\\(?:bibitem|harvarditem)[\s%]*(?:\[(?:(?!\\bibitem).)*?\][\s%]*)?"
    r"(?:\{[^{}]*\}\{[^{}]*\})?\{([^{}]*)\}",
    re.DOTALL,
)
_DATABASES = re.compile(r"\\(?:bibliography|addbibresource)\s*(?:\[[^\[\]]*\])?\{([^{}]*)\}")
_STYLE = re.compile(r"\\bibliographystyle\s*\{\s*([^{}#\\]*?)(?:\.bst)?\s*\}")
_AUTHOR_YEAR_CITATION = re.compile(
    r"\\cite(?:p|t|al[pt])\b|natbib|biblatex|\{(?:revtex4|aastex|emulateapj|mnras)"
)
# Without the url package, special characters in a URL cause errors.
_URL = re.compile(r"\\newblock URL\s+\\url\{[^{}]*\}\.")
_JOB = "ocrpairs-references"


class Bibliography:
    """The writer of a TeX job's .bbl file. `repairs` names the workarounds used to produce it."""

    def __init__(self, sources: Sources, engine: TexEngine) -> None:
        self._sources = sources
        self._engine = engine
        self._bundled = {
            path.name: read_source(path) for path in sources.list_files_by_suffix(".bbl")
        }
        self._keys: list[str] | None = None
        self.repairs: list[str] = []
        self.text = ""

    def prepare_bbl(self) -> None:
        if self._sources.commands & {"bibliography", "printbibliography", "addbibresource"}:
            # biblatex's plural commands take one key after another.
            text = _MULTICITE_KEYS.sub(
                lambda match: match[0].replace("}{", ","), self._sources.text
            )
            self.update_citations(split_names(",".join(_CITATION.findall(text))))

    def update_citations(self, cited_keys: list[str] | None) -> bool:
        """Select a .bbl file for the keys in `cited_keys` and return whether it changed."""
        if cited_keys is None:
            return False
        keys = list(dict.fromkeys(cited_keys))
        if keys == self._keys:
            return False
        self._keys = keys
        path = self._engine.get_output_path(".bbl")
        before = read_source(path) if path.is_file() else ""
        bbl, self.repairs = self._choose_bbl(keys, path.name)
        fields = ""
        if "citetitle" in self._sources.commands:
            self._write_database(self._concatenate_databases())
            fields += self._run_bibtex_with_style(keys, "ocrpairs-titles")
        if self._sources.commands & {"fullcite", "footfullcite"}:
            fields += _define_entries(bbl)
        if fields:
            write_source(self._engine.directory / FIRST / "ocrpairs-titles.tex", fields)
        self.text = bbl
        write_source(path, bbl)
        return bbl != before

    def _choose_bbl(self, keys: list[str], default_name: str) -> tuple[str, list[str]]:
        def count_resolved_keys(bbl: str) -> int:
            return len(set(keys) & {key.strip("% \r\n") for key in _ITEM.findall(bbl)})

        usable = {name: bbl for name, bbl in self._bundled.items() if not is_biblatex(bbl)}
        name = max(
            usable,
            key=lambda n: (count_resolved_keys(usable[n]), n == default_name),
            default=default_name,
        )
        best = usable.get(name, ""), [] if name == default_name else [f"renamed_bbl:{name}"]
        if count_resolved_keys(best[0]) < len(keys) and (database := self._concatenate_databases()):
            generated = self._run_bibtex(keys, database)
            if count_resolved_keys(generated[0]) > count_resolved_keys(best[0]):
                return generated
        return best

    def _concatenate_databases(self) -> str:
        """Return the concatenated text of all BibTeX databases.

        Databases named in the source come first, because BibTeX uses the first entry for a key.
        """
        sources = self._sources
        names = split_names(",".join(_DATABASES.findall(sources.text)))
        named = [
            sources.files[n]
            for name in names
            if (n := sources.locate_file_by_basename(name, ".bib"))
        ]
        converted = [convert_to_bib(bbl) for bbl in self._bundled.values() if is_biblatex(bbl)]
        paths = dict.fromkeys(named + sources.list_files_by_suffix(".bib"))
        return add_bibtex_fields("\n".join([*map(read_source, paths), *converted]))

    def _run_bibtex(self, keys: list[str], database: str) -> tuple[str, list[str]]:
        sources = self._sources
        self._write_database(database)
        named = [style.rpartition("/")[2] for style in _STYLE.findall(sources.text)][:1]
        fallback_style = "unsrtnat" if _AUTHOR_YEAR_CITATION.search(sources.text) else "unsrt"
        if named and fallback_style == "unsrtnat":
            fallback_style = "plainnat"
        for style in [*named, fallback_style]:
            bbl = self._run_bibtex_with_style(keys, style)
            if _ITEM.search(bbl):
                replaced = [f"stand_in:{name}.bst" for name in named if name != style]
                return _URL.sub("", bbl), ["bibtex", *replaced]
        return "", []

    def _write_database(self, database: str) -> None:
        write_source(self._engine.directory / FIRST / f"{_JOB}.bib", database)

    def _run_bibtex_with_style(self, keys: list[str], style: str) -> str:
        citations = "".join(f"\\citation{{{key}}}\n" for key in keys)
        request = f"{citations}\\bibstyle{{{style}}}\n\\bibdata{{{_JOB}}}\n"
        write_source(self._engine.directory / f"{_JOB}.aux", request)
        result = self._engine.directory / f"{_JOB}.bbl"
        result.unlink(missing_ok=True)
        self._engine.run_bibtex(_JOB)
        return read_source(result) if result.is_file() else ""


def _define_entries(bbl: str) -> str:
    r"""Return TeX code that defines the `\fullcite` text of each entry in `bbl`.

    The final period of each entry is omitted.
    """
    _, *parts = _ITEM.split(bbl.partition(r"\end{thebibliography}")[0])
    entries = zip(parts[::2], parts[1::2], strict=True)
    return "".join(
        f"\\opc@entry{{{key}}}{{{text.strip().removesuffix('.')}%\n}}\n" for key, text in entries
    )
