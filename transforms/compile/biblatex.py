"""Conversion of biblatex data, from a .bib file or a Biber .bbl file, to BibTeX format."""

import re

_ENTRY = re.compile(r"\\entry\{([^{}]*)\}(.*?)(?=\\endentry|\\entry\{|\Z)", re.DOTALL)
_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
_NAMES = re.compile(r"\\name\{(?:author|editor)\}(.*?)(?=\\(?:name|list|strng|field)\b|\Z)", re.S)
# Since version 2.6 the parts of a name have keys; before, the family name came first.
_FAMILY = re.compile(
    rf"\bfamily={_GROUP}|\{{\{{[^{{}}]*\}}\{{%?\s*{_GROUP}|\{{\{{[^{{}}]*\}}(?=\{{[^%]){_GROUP}"
)
_GIVEN = re.compile(rf"\bgiven={_GROUP}")
_FIELDS = ("title", "year", "journaltitle", "booktitle", "volume", "number", "pages")
_DATE = re.compile(r'(?i)(?<=[\s,])date\s*=\s*[{"]?(\d{4})')
_JOURNAL = re.compile(r"(?i)(?<=[\s,])journaltitle(?=\s*=)")


def is_biblatex(bbl: str) -> bool:
    return r"\entry{" in bbl and r"\endentry" in bbl


def add_bibtex_fields(database: str) -> str:
    """Add BibTeX's `year` and `journal` fields from biblatex's `date` and `journaltitle`."""
    return _DATE.sub(r"year={\1}, \g<0>", _JOURNAL.sub("journal", database))


def convert_to_bib(bbl: str) -> str:
    entries = []
    for key, body in _ENTRY.findall(bbl):
        fields = {}
        if names := _NAMES.search(body):
            people = [f"{{{''.join(parts)}}}" for parts in _FAMILY.findall(names[1])]
            if len(given_names := _GIVEN.findall(names[1])) == len(people):
                people = [
                    f"{family}, {name}" for family, name in zip(people, given_names, strict=True)
                ]
            fields["author"] = " and ".join(people)
        for name in _FIELDS:
            if match := re.search(rf"\\field\{{{name}\}}{_GROUP}", body):
                fields[name] = re.sub(r"\\bibrangedash\s*", "--", match[1])
        kind = "inproceedings" if "booktitle" in fields else "misc"
        kind = "article" if "journaltitle" in fields else kind
        text = ",\n".join(f"{name}={{{value}}}" for name, value in fields.items())
        entries.append(f"@{kind}{{{key},\n{text}}}\n")
    return re.sub(r"\\bibnamedelim\w\s*", " ", "".join(entries)).replace("\\bibinitperiod", ".")
