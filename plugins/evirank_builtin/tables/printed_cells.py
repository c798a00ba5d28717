"""Several numbers in one cell: 12/50, 3.2 (1.1) or 0.86 (0.67 to 1.10)."""

import html
import re

from evirank_builtin.tables.numbers import is_missing

_LONGEST = 200
_PLAIN = str.maketrans("−–—‒‐‑－·∙⋅．（）［］，；", "-------....()[],;")
_STYLE = re.compile(r"<sup>[^<]*</sup>|</?(b|i|u|em|strong|br) ?/?>|[*_†‡§¶‖#]")
_FOOTNOTE = r"[ ,^⁰¹²³⁴-⁹ᵃ-ᵿʰ-ʸᶜᶠ]*"
_NUMBER = r"(?:[-+] ?)?(?:[0-9]+(?:[.,][0-9]+)?|\.[0-9]+|[0-9]+(?:,[0-9]{3})+\.[0-9]+)"
_NUMBER += r"(?:[eE][-+]?[0-9]+)?"
_CELL = re.compile(
    rf"(?P<estimate>{_NUMBER}){_FOOTNOTE}[a-h]? ?[(\[] ?"
    r"(?:(?:(?P<level>[0-9.]+) ?% ?)?Cr?I[:,=]? ?)?"
    rf"(?P<limits>[^()\[\]]+)[)\]]{_FOOTNOTE}(?:[a-h](?:,[a-h])*)?"
)
_LIMIT = re.compile(_NUMBER)
_BETWEEN = re.compile(r"to|[;,~-]| (?=-?[0-9.])")
_START = re.compile(r"[-+ ]*[0-9.,]*[0-9] ?([(\[±]|$)")
_NOT_ESTIMATED = {"ne", "n.e.", "..", "...", "…", "··", "not estimable"}
_COUNT = r"[0-9]+(?:[., '][0-9]+)*"
_SHARE = r"[(\[] ?([0-9.,]+) ?%? ?[)\]]"
_COUNTS = re.compile(rf"({_COUNT})(?: ?(?:/|of|out of) ?({_COUNT}))? ?(?:{_SHARE})?{_FOOTNOTE}")
_SPREAD = re.compile(
    rf"({_NUMBER}) ?(?:(?:±|\+/?-) ?({_NUMBER})|[(\[] ?(?:± ?)?({_NUMBER}) ?[)\]])?{_FOOTNOTE}"
)


def is_blank(text: str) -> bool:
    """Say whether a cell holds nothing, or a mark for nothing."""
    return is_missing(text) or text.casefold() in _NOT_ESTIMATED


def looks_like_result(text: str) -> bool:
    """Say whether a cell is a number and then an interval, even one that cannot be read."""
    plain = _plain(text)
    if (start := _START.match(plain)) and start[1] and not re.search("[a-z]{3}", plain):
        return True
    return bool((cell := _CELL.fullmatch(plain)) and _readings(cell["limits"]))


def split_cell(text: str, level: float) -> tuple[str, str, str]:
    """Return a cell's estimate and limits as text, or raise ValueError with the cause."""
    cell = _CELL.fullmatch(_plain(text))
    readings = _readings(cell["limits"]) if cell else set()
    shown = _shown(text)
    if cell is None or not readings:
        raise ValueError(
            f"{shown} is not an estimate with its interval, such as 0.86 (0.67 to 1.10)"
        )
    # With decimal commas, 0,86 (0,12) is an estimate with its standard error.
    lone = re.fullmatch("[0-9]+,[0-9]+", cell["limits"].strip()) and "." not in cell["estimate"]
    if len(readings) > 1 or lone:
        raise ValueError(f"{shown} can be read in two ways; write 'to' between its limits")
    if cell["level"] and cell["level"] != f"{100 * level:g}":
        raise ValueError(f"{shown} is not a {100 * level:g}% interval; set 'interval_level'")
    return (cell["estimate"].replace(" ", ""), *readings.pop())


def split_counts(text: str) -> tuple[str, str, str]:
    """Return the events, total and percentage of 12/50 (24%). The last two may be absent."""
    if not (cell := _COUNTS.fullmatch(_plain(text))):
        raise ValueError(f"{_shown(text)} is not a count out of a total, such as 12/50")
    return cell[1], cell[2] or "", cell[3] or ""


def split_spread(text: str) -> tuple[str, str]:
    """Return the mean and, if it is there, the spread of 3.2 (1.1) or 3.2 ± 1.1."""
    if not (cell := _SPREAD.fullmatch(_plain(text))):
        raise ValueError(
            f"{_shown(text)} is not a mean with its spread, such as 3.2 (1.1); for two limits, "
            "the column's title must say CI, IQR or range"
        )
    return cell[1].replace(" ", ""), cell[2] or cell[3] or ""


def _shown(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def _plain(text: str) -> str:
    return " ".join(_STYLE.sub(" ", html.unescape(text[:_LONGEST])).translate(_PLAIN).split())


def _readings(limits: str) -> set[tuple[str, str]]:
    """Return each way to cut the text into two numbers. A dash may be a sign or a separator."""
    found = set()
    for mark in _BETWEEN.finditer(limits):
        sides = limits[: mark.start()].strip(), limits[mark.end() :].strip()
        falling = mark[0] == " " and sides[1].startswith("-") and not sides[0].startswith("-")
        if not falling and all(map(_LIMIT.fullmatch, sides)):
            found.add((sides[0].replace(" ", ""), sides[1].replace(" ", "")))
    return found
