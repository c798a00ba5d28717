"""Matching the roles that a reader needs to the columns of a sheet."""

from collections.abc import Iterable, Mapping, Sequence

from evirank import Context, DataError, Fault
from evirank.arrays import Labels, label_array
from evirank.wording import listing, suggest
from evirank_builtin.tables.sheet import Sheet

Roles = Mapping[str, Sequence[str]]
"""The column of each role; in a wide table, one column for each arm."""


def read_sheet(
    context: Context, also: Iterable[str] = (), labelled: Iterable[str] | None = None
) -> Sheet:
    """Read a step's table, whose header has the columns of its roles and any `also` named.

    Of a Stata file, the roles in `labelled`, or else all columns, are read by their value labels.
    """
    roles = context.step.plugin.options_schema["properties"]["columns"]["properties"]
    joins = {
        role: named["join"]
        for role, named in context.options["columns"].items()
        if isinstance(named, dict)
    }
    parts = {role: joins.get(role) or columns_of(context, role) for role in roles}
    wanted = [*(column for columns in parts.values() for column in columns), *also]
    by_label = None if labelled is None else [c for role in labelled for c in parts[role]]
    sheet = Sheet.read(context, wanted, by_label)
    if not len(sheet):
        raise DataError(Fault(sheet.source, "there are no rows below the header"))
    joined = {columns_of(context, role)[0]: _joined(sheet, names) for role, names in joins.items()}
    return sheet.with_columns(joined)


def _joined(sheet: Sheet, columns: Sequence[str]) -> Labels:
    rows = zip(*map(sheet.labels, columns), strict=True)
    return label_array(" ".join(filter(None, parts)) for parts in rows)


def columns_of(context: Context, role: str) -> list[str]:
    """Return the columns that the spec gives for a role, or else the column of its own name."""
    named = context.options["columns"].get(role, role)
    if isinstance(named, dict):
        return [" + ".join(named["join"])]
    return [named] if isinstance(named, str) else list(named)


def offers(context: Context, sheet: Sheet, role: str) -> bool:
    """Say whether the spec maps a role, or the sheet has a column of that name."""
    return role in context.options["columns"] or role in sheet


def choose(context: Context, sheet: Sheet, *options: Sequence[str]) -> Sequence[str]:
    """Pick the set of roles that the spec maps or, failing that, the first that the sheet has."""
    mapped = set(context.options["columns"]) & {role for roles in options for role in roles}
    fitting = [roles for roles in options if mapped <= set(roles)]
    if not fitting:
        ways = "; or ".join(listing(roles) for roles in options)
        message = f"{listing(sorted(mapped))} do not go together. Give {ways}"
        raise context.spec_error(message, "columns")
    return min(fitting, key=lambda roles: sum(not offers(context, sheet, r) for r in roles))


def resolve(context: Context, sheet: Sheet, roles: Iterable[str]) -> Roles:
    """Return each role's columns, or refuse all that the sheet lacks or that serve twice."""
    found = {role: columns_of(context, role) for role in roles}
    faults = []
    users: dict[int, str] = {}
    for role, column in ((r, c) for r, columns in found.items() for c in columns):
        if column not in sheet:
            fix = suggest(column, filter(None, sheet.header))
            message = f"there is no column {column!r} for the role {role!r} under 'columns'; {fix}"
            faults.append(Fault(sheet.source, message))
        elif (other := users.setdefault(sheet.position(column), role)) != role:
            message = f"the column {column!r} is given for both {other!r} and {role!r}"
            faults.append(Fault(sheet.source, message))
    if faults:
        raise DataError(*faults)
    return found
