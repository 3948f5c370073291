"""BibTeX entries, made from the references that reports print."""

import re
from collections.abc import Sequence

_ARTICLE = re.compile(
    r"(?P<authors>.+?) \((?P<year>\d{4})\)\. (?P<title>.+)\. (?P<journal>[^.]+) (?P<volume>\d+):(?P<pages>[\w-]+)\."
)


def _entry(kind: str, key: str, fields: dict[str, str]) -> str:
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{kind}{{{key},\n{lines}}}\n"


def _author(name: str) -> str:
    """Turn "Beckmann CF" into "Beckmann, C. F.", and "et al." into BibTeX's word for it."""
    if name == "et al.":
        return "others"
    family, _, initials = name.rpartition(" ")
    return f"{family}, {' '.join(f'{initial}.' for initial in initials)}"


def _cited(reference: str) -> str:
    """Make one entry. A reference that is not a journal's article is kept whole, as a note."""
    if (article := _ARTICLE.fullmatch(reference)) is None:
        return _entry("misc", re.sub(r"\W", "", reference)[:20].lower(), {"note": reference})
    authors = [_author(name) for name in article["authors"].split(", ")]
    fields = {
        "author": " and ".join(authors),
        "title": f"{{{article['title']}}}",  # the inner braces keep its capitals
        **{name: article[name] for name in ("journal", "year", "volume")},
        "pages": article["pages"].replace("-", "--"),
    }
    return _entry("article", re.sub(r"\W", "", authors[0].partition(",")[0]).lower() + article["year"], fields)


def bibliography(references: Sequence[str], version: str) -> str:
    """Give the entries of this software and of some references."""
    software = {
        "author": r"{The bids\_epiloc contributors}",
        "title": r"{bids\_epiloc: a BIDS App that looks for the epileptic focus in resting-state fMRI}",
        "note": f"Version {version}. Research software",
    }
    return "\n".join([_entry("misc", "bids_epiloc", software), *map(_cited, references)])
