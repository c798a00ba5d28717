"""What the numbers of an analysis mean."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True, kw_only=True)
class Nouns:
    """What to call the things compared, their sources and a set of them compared together."""

    treatment: str = "treatment"
    treatments: str = "treatments"
    study: str = "study"
    studies: str = "studies"
    design: str = "design"
    designs: str = "designs"

    def named(self, study: str) -> str:
        """Put the noun before a study's label if that alone would read as a number."""
        return f"{self.study} {study}" if study.isdecimal() else study


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A measure, the scale on which it is analysed, and what counts as better."""

    measure: str
    """As a spec writes it, such as "OR"."""
    name: str
    """As a sentence has it, such as "odds ratio"."""
    scale: Literal["identity", "log"]
    better: Literal["higher", "lower"] | None
    """None for a measure that is best at `target`."""
    target: float | None = None
    nouns: Nouns = Nouns()

    @property
    def sign(self) -> int:
        """The factor that turns a difference into a benefit."""
        if self.better is None:
            raise ValueError(f"neither a higher nor a lower {self.name} is better")
        return 1 if self.better == "higher" else -1


class Topic(NamedTuple):
    """What a spec says of an outcome beyond its measure, whichever plugin reads it."""

    name: str = ""
    """Its key under `outcomes`."""
    title: str = ""
    unit: str = ""
    role: Literal["primary", "secondary"] = "primary"
    important: float | None = None
    """The smallest difference that matters; for a ratio, a factor of at least 1."""
