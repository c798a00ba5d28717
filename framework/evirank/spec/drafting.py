"""Writing the commented spec that `evirank init DATA` starts a user with."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

FILL_IN = "FILL IN"

_BARE = re.compile(r"(?!(true|false|null)$)[^\W\d]([\w ./-]*[\w.])?|0|[1-9]\d{0,8}", re.IGNORECASE)
_COMMENT_COLUMN = 32


def draft(title: str, source: Mapping[str, str], proposals: Sequence[Mapping[str, Any]]) -> str:
    """Return a spec with a data step for each proposal. `source` says how to read the file."""
    data, estimators, taken = [], [], set[str]()
    for proposal in proposals:
        stem = re.sub(r"\W+", "_", proposal.get("name") or "outcome")
        name = stem = stem if stem[0].isalpha() else f"outcome_{stem}"
        while {name, f"{name}_data"} & taken:
            name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
        taken |= {name, f"{name}_data"}
        if about := proposal.get("about"):
            data.append(f"  # {' '.join(about.split())}")
        entry = {"use": proposal["use"], **source, **proposal["options"]}
        data += [f"  {name}_data:", *_lines(entry, "    ", proposal.get("comments", {}))]
        if estimator := proposal.get("estimator"):
            step = {"use": estimator, "of": f"{name}_data", **proposal.get("estimator_options", {})}
            estimators.append(f"  {name}: {_inline(step)}")
    lines = ["version: 1", f"title: {_inline(title)}", "", "data:", *data]
    if estimators:
        lines += ["", "estimators:", *estimators]
    closing = "# With `metrics` and `checks` left out, the standard ones run."
    return "\n".join([*lines, "", closing, ""])


def _lines(value: Any, indent: str, comments: Mapping[str, str]) -> Iterator[str]:
    """Write a mapping or a list, with each value that is left open on a line of its own."""
    for key, item in value.items() if isinstance(value, Mapping) else ((None, v) for v in value):
        nested = isinstance(item, Mapping) and bool(item)
        nested |= isinstance(item, list) and any(isinstance(v, Mapping | None) for v in item)
        lead = f"{indent}-" if key is None else f"{indent}{_inline(key)}:"
        line = lead if nested or item is None else f"{lead} {_inline(item)}"
        remarks = [FILL_IN if item is None else "", comments.get(key or "", "")]
        remark = " - ".join(filter(None, remarks))
        inner = list(_lines(item, f"{indent}  ", {})) if nested else []
        if key is None and inner:
            yield f"{lead} {inner.pop(0).lstrip()}"
        else:
            yield f"{line:<{_COMMENT_COLUMN}} # {remark}" if remark else line
        yield from inner


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)
