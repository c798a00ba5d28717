"""From the steps that a spec writes to the steps that run: one for each outcome and variant."""

import copy
import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evirank.errors import SpecError
from evirank.plugins.descriptors import Check, StepDescriptor
from evirank.plugins.registry import Registry
from evirank.spec.document import Document, KeyPath
from evirank.spec.schema import SECTIONS, keywords
from evirank.spec.steps import Source
from evirank.wording import listing, suggest

MAX_STEPS = 1_000
_MERGED = ("columns", "filter")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One step before it is planned."""

    name: str
    section: str
    plugin: StepDescriptor | None
    """None if the spec names none that is installed."""
    options: dict[str, Any]
    inputs: tuple[str, ...] = ()
    source: Source
    outcome: str = ""
    variant: str = ""
    base: str = ""
    """The step whose options it overrides, if any."""
    automatic: bool = False

    def overridden(self, name: str, options: Mapping[str, Any], place: KeyPath) -> "Entry":
        """Return a copy in which the options that are written at `place` win."""
        merged = copy.deepcopy(self.options)
        for key, value in copy.deepcopy(options).items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both and key in _MERGED else value
        source = self.source._replace(overrides=((place, options), *self.source.overrides))
        return replace(self, name=name, base=self.name, options=merged, source=source)


@dataclass
class _Expansion:
    document: Document
    registry: Registry
    entries: dict[str, Entry] = field(default_factory=dict)
    outcomes: dict[str, list[Entry]] = field(default_factory=dict)
    """The steps for which a written name stands, where it has outcomes."""

    def add(self, entry: Entry) -> None:
        if entry.name in self.entries:
            message = f"two steps would be called {entry.name!r}; rename one"
            self.document.refuse(entry.source.place(), message, at_key=True)
        if len(self.entries) == MAX_STEPS:
            raise SpecError(self.document.fault((), f"a spec may have at most {MAX_STEPS:,} steps"))
        self.entries[entry.name] = entry

    def expand(self, written: Entry) -> None:
        own = keywords(written.plugin) if written.plugin else {}
        options = dict(written.options)
        outcomes, variants = (
            self._named(written, key, options.pop(key)) if key in own and key in options else {}
            for key in ("outcomes", "variants")
        )
        written = replace(written, options=options)
        entries = list(self._by_input(written))
        if outcomes:
            place = (*written.source.written, "outcomes")
            entries = [
                replace(written.overridden(f"{written.name}.{n}", given, (*place, n)), outcome=n)
                for n, given in outcomes.items()
            ]
        if entries and entries[0].name != written.name:
            self.outcomes[written.name] = entries
        for entry in entries:
            self.add(entry)
            self._vary(entry, variants)

    def _named(self, entry: Entry, key: str, given: Any) -> dict[str, dict[str, Any]]:
        place = (*entry.source.written, key)
        if not (given and isinstance(given, dict)):
            self.document.refuse(place, "expected names, each with its own options")
            return {}
        for name, options in given.items():
            _check_name(self.document, (*place, name))
            if not isinstance(options, dict):
                self.document.refuse((*place, name), "expected options; write {} for none")
        return {name: o if isinstance(o, dict) else {} for name, o in given.items()}

    def _by_input(self, entry: Entry) -> Iterator[Entry]:
        """Give a step all the outcomes of its inputs at once, or else repeat it for each."""
        for name in entry.inputs:
            if name not in self.entries and name not in self.outcomes:
                known = sorted({*self.entries, *self.outcomes})
                message = f"there is no step {name!r}; {suggest(name, known)}"
                self.document.refuse((*entry.source.written, "of"), message)
        groups = {name: self.outcomes[name] for name in entry.inputs if name in self.outcomes}
        if not groups or (entry.plugin and entry.plugin.takes_outcomes_together):
            parts = ([e.name for e in groups[n]] if n in groups else [n] for n in entry.inputs)
            inputs = tuple(dict.fromkeys(name for part in parts for name in part))
            outcomes = {self.entries[name].outcome for name in inputs if name in self.entries}
            yield replace(
                entry, inputs=inputs, outcome=outcomes.pop() if len(outcomes) == 1 else ""
            )
            return
        names = [[member.outcome for member in group] for group in groups.values()]
        if len(groups) < len(entry.inputs) or any(set(own) != set(names[0]) for own in names):
            message = (
                f"{listing(entry.inputs)} do not have the same outcomes; name each step in full"
            )
            self.document.refuse((*entry.source.written, "of"), message)
            self.document.raise_faults()
        for outcome in names[0]:
            yield replace(
                entry,
                name=f"{entry.name}.{outcome}",
                options=copy.deepcopy(entry.options),
                inputs=tuple(f"{name}.{outcome}" for name in entry.inputs),
                outcome=outcome,
            )

    def _vary(self, entry: Entry, variants: Mapping[str, dict[str, Any]]) -> None:
        """Add a fit for each variant, and the checks that set them beside the main one."""
        for name, options in variants.items():
            self.add(self._variant(entry, name, options))
        for check in self.registry.all(Check).values() if variants else ():
            if check.compares_variants:
                inputs = (entry.name, *(f"{entry.name}.{name}" for name in variants))
                step = replace(entry, section="checks", plugin=check, options={}, inputs=inputs)
                self.add(replace(step, name=f"{entry.name}.{check.name}", automatic=True))

    def _variant(self, entry: Entry, variant: str, options: Mapping[str, Any]) -> Entry:
        name, place = f"{entry.name}.{variant}", (*entry.source.written, "variants", variant)
        sources = [self.entries[other] for other in entry.inputs if other in self.entries]
        if "use" in options:
            plugin = self.registry.all(SECTIONS[entry.section]).get(str(options["use"]))
            kept = {key: value for key, value in entry.options.items() if _takes(plugin, key)}
            entry = replace(entry, plugin=plugin, options=kept | {"of": entry.options.get("of")})
        of_data = {
            key: value
            for key, value in options.items()
            if not _takes(entry.plugin, key) and any(_takes(s.plugin, key) for s in sources)
        }
        if of_data:
            names = [f"{name}.{source.source.written[1]}" for source in sources]
            for source, own_name in zip(sources, names, strict=True):
                self.add(replace(source.overridden(own_name, of_data, place), variant=variant))
            entry = replace(entry, inputs=tuple(names))
        own = {key: value for key, value in options.items() if key not in of_data}
        return replace(entry.overridden(name, own, place), variant=variant)


def expand(document: Document, registry: Registry) -> dict[str, Entry]:
    """Return every step that a spec asks for by name, each after its inputs."""
    written = _written(document, registry)
    expansion = _Expansion(document, registry)
    for name in _order(document, written):
        expansion.expand(written[name])
    return expansion.entries


def _takes(plugin: StepDescriptor | None, option: str) -> bool:
    return plugin is not None and option in plugin.options_schema.get("properties", {})


def _check_name(document: Document, path: KeyPath) -> None:
    if "." in str(path[-1]) or not str(path[-1]).strip():
        document.refuse(path, "a name must not be blank or hold a dot; use '_'", at_key=True)


def _written(document: Document, registry: Registry) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for section, kind in SECTIONS.items():
        listed, plugins = document.data.get(section), registry.all(kind)
        for name, given in listed.items() if isinstance(listed, dict) else ():
            _check_name(document, (section, name))
            if name in entries:
                message = f"the name {name!r} is already used under '{entries[name].section}'"
                document.refuse((section, name), message + "; rename one", at_key=True)
                continue
            options = given if isinstance(given, dict) else {}
            of = options["of"] if isinstance(options.get("of"), list) else [options.get("of")]
            entries[name] = Entry(
                name=name,
                section=section,
                plugin=plugins.get(str(options.get("use"))),
                options=options,
                inputs=tuple(other for other in of if isinstance(other, str)),
                source=Source((section, name)),
            )
    return entries


def _order(document: Document, entries: dict[str, Entry]) -> list[str]:
    """Keep the order of the spec, except that a step comes after its inputs."""
    graph = {}
    for name, entry in entries.items():
        roots = (other if other in entries else other.partition(".")[0] for other in entry.inputs)
        graph[name] = [root for root in roots if root in entries]
    while True:
        sorter = graphlib.TopologicalSorter(graph)
        try:
            sorter.prepare()
            break
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            message = f"'of' is circular: {' -> '.join(cycle)}; point one of them at data"
            document.refuse((*entries[cycle[0]].source.written, "of"), message)
            graph[cycle[0]] = []
            entries[cycle[0]] = replace(entries[cycle[0]], inputs=(), plugin=None)
    position = {name: at for at, name in enumerate(entries)}
    order: list[str] = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(min(ready, key=position.__getitem__))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order
