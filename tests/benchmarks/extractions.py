"""Simulated data files for `growth`: one for each option of the readers of trials.

Each case takes the number of trials and a seed, and returns a table and its step's options.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from tests.support.simulated import as_contrasts, simulated_arms

MEANS = {"use": "arms", "measure": "MD", "better": "lower"}
COUNTS = MEANS | {"measure": "OR"}
CONTRASTS = MEANS | {"use": "contrasts"}
LEAGUE = MEANS | {"use": "league"}
_SYLLABLES = [consonant + vowel for consonant in "bkmr" for vowel in "aeiou"]


def _name(number, syllables):
    """Spell a number as a word: a few checks look only at labels that are words."""
    digits = np.unravel_index(number * 7919 % 20**syllables, [20] * syllables)
    return "".join(_SYLLABLES[digit] for digit in digits)


@cache
def _network(trials, seed):
    """Return arms of 10 treatments in 100 trials, or 32 in 1,000, with a mean and a count."""
    arms = simulated_arms(trials, round(trials**0.5), seed).round(2)
    number = arms["study"].str[1:].astype(int)
    return arms.assign(
        study=[f"{_name(n, 3).title()} {y}" for n, y in zip(number, arms["year"], strict=True)],
        treatment=[_name(int(label[1:]), 4) for label in arms["treatment"]],
        events=np.random.default_rng(seed).binomial(arms["n"], special.expit(arms["mean"])),
        number=number,
    )


def means(trials, seed):
    return _network(trials, seed).drop(columns=["events", "number"])


def counts(trials, seed):
    return _network(trials, seed).drop(columns=["mean", "sd", "number"])


def contrasts(trials, seed):
    return as_contrasts(means(trials, seed)).round(4)


def _some(trials, seed):
    """Mark the arms of every fifth trial."""
    return _network(trials, seed)["number"] % 5 == 4


def _printed(estimate, se):
    return [f"{y:.2f} ({y - 1.96 * s:.2f} to {y + 1.96 * s:.2f})" for y, s in np.c_[estimate, se]]


def missing(trials, seed):
    table = counts(trials, seed).astype({"events": object})
    table.loc[_some(trials, seed), "events"] = "*"
    return table, COUNTS | {"missing": ["*", 999]}


def letters_and_join(trials, seed):
    table = counts(trials, seed)
    columns = {"study": {"join": [{"letter": "A"}, "year"]}, "events": {"letter": "E"}}
    return table.assign(study=table["study"].str[:-5]), COUNTS | {"columns": columns}


def two_row_header(trials, seed):
    table = means(trials, seed).assign(other=1.5, spread=1)
    upper = ["", "", "Pain", "", "", "Trial", "Mood", ""]
    table.columns = pd.MultiIndex.from_arrays([upper, [*table.columns[:6], "mean", "sd"]])
    return table, MEANS | {"columns": {"mean": "Pain / mean", "sd": "Pain / sd"}}


def rename_patterns(trials, seed):
    table = counts(trials, seed)
    rename = {f"{name} *": name for name in table["treatment"]}
    table = pd.concat([table, table[_some(trials, seed)]], ignore_index=True)
    table["treatment"] += [f" {10 + at % 41} mg" for at in range(len(table))]
    return table, COUNTS | {"rename": rename, "repeated_arms": "merge"}


def count_cells(trials, seed):
    table = counts(trials, seed)
    table["result"] = table.pop("events").astype(str) + "/" + table.pop("n").astype(str)
    return table, COUNTS | {"columns": {"result": "result"}}


def mean_cells(trials, seed):
    table = means(trials, seed)
    table["result"] = table.pop("mean").astype(str) + " (" + table.pop("sd").astype(str) + ")"
    return table, MEANS | {"columns": {"result": "result"}}


def interval_cells(trials, seed):
    table = contrasts(trials, seed)
    table["result"] = _printed(table.pop("effect"), table.pop("se"))
    return table, CONTRASTS | {"columns": {"result": "result"}}


def medians(trials, seed):
    table, some = means(trials, seed), _some(trials, seed)
    for role, sds in {"min": -2.5, "q1": -0.7, "median": 0, "q3": 0.7, "max": 2.5}.items():
        table[role] = (table["mean"] + sds * table["sd"]).round(2).where(some)
    table.loc[some, ["mean", "sd"]] = np.nan
    return table, MEANS


def changes(trials, seed):
    table = means(trials, seed).assign(baseline_mean=3.5, baseline_sd=2)
    return table, MEANS | {"change_correlation": 0.5}


def clusters(trials, seed):
    sizes = np.where(_some(trials, seed), 6, np.nan)
    return counts(trials, seed).assign(clusters=sizes), COUNTS | {"icc": 0.02}


def crossover(trials, seed):
    table, some = means(trials, seed), _some(trials, seed)
    table.loc[some, ["n", "crossover_correlation"]] = 40, 0.5
    return table, MEANS


def follow_up(trials, seed):
    options = {"measure": "HR", "columns": {"follow_up": "weeks"}}
    return counts(trials, seed).assign(weeks=12), COUNTS | options


def p_values(trials, seed):
    table = contrasts(trials, seed)
    table["p_value"] = 2 * special.ndtr(-(table["effect"] / table["se"]).abs())
    table["se"] = table["se"].mask(table["p_value"].between(0.001, 0.5))
    return table, CONTRASTS


def missing_sd(trials, seed):
    table = means(trials, seed)
    table["sd"] = table["sd"].mask(_some(trials, seed))
    return table, MEANS | {"missing_sd": "pooled"}


def pick(trials, seed):
    table = pd.concat(means(trials, seed).assign(weeks=weeks) for weeks in (4, 8, 12))
    return table, MEANS | {"pick": {"column": "weeks", "nearest": 7}}


def composite(trials, seed):
    table = pd.concat(means(trials, seed).assign(scale=scale) for scale in ("HAMD", "MADRS"))
    return table, MEANS | {"measure": "SMD", "composite": {"column": "scale", "correlation": 0.7}}


def characteristics(trials, seed):
    """Its table of studies is the file that `studies` gives."""
    return counts(trials, seed), COUNTS | {"characteristics": {"file": "studies.csv"}}


def studies(trials, seed):
    table = counts(trials, seed)[["study"]].drop_duplicates()
    return table.assign(**{f"fact {n}": np.arange(len(table)) % (n + 2) for n in range(10)})


def wide_rows(trials, seed):
    table = counts(trials, seed).drop(columns="year")
    wide = table.assign(arm=table.groupby("study").cumcount() + 1).pivot(
        index="study", columns="arm"
    )
    columns = {role: [f"{role}{arm}" for arm in wide[role]] for role in table.columns[1:]}
    wide.columns = [f"{role}{arm}" for role, arm in wide.columns]
    return wide.reset_index(), COUNTS | {"columns": columns}


def against_control(trials, seed):
    table = contrasts(trials, seed)
    table = table[table["comparator"] == table.groupby("study")["comparator"].transform("max")]
    return table.assign(comparator_se=0.05), CONTRASTS


def renamed_contrasts(trials, seed):
    table = contrasts(trials, seed)
    first, second = table["treatment"].unique()[:2]
    return table, CONTRASTS | {"rename": {first: second}, "repeated_arms": "merge"}


def league_rows(trials, seed):
    """Ten times the size is ten times the cells: 16 treatments, or 51."""
    rng, size = np.random.default_rng(seed), round(1.6 * trials**0.5)
    truth, variance = rng.normal(0, 0.3, size), rng.uniform(0.002, 0.02, size)
    names, (a, b) = np.array([_name(n, 4) for n in range(size)]), np.triu_indices(size, 1)
    results = {"effect": truth[a] - truth[b], "se": np.sqrt(variance[a] + variance[b])}
    return pd.DataFrame({"treatment": names[a], "comparator": names[b], **results}).round(3), LEAGUE


def league_matrix(trials, seed):
    rows, _ = league_rows(trials, seed)
    names = list(dict.fromkeys([*rows["treatment"], *rows["comparator"]]))
    table = rows.assign(cell=_printed(rows["effect"], rows["se"]))
    matrix = table.pivot(index="treatment", columns="comparator", values="cell")
    matrix = matrix.reindex(index=names, columns=names).reset_index(names="")
    return matrix, LEAGUE | {"orientation": "row_vs_column"}


CASES = {
    "arms": lambda *size: (counts(*size), COUNTS),
    "arms in a workbook": lambda *size: (counts(*size), COUNTS | {"file": "data.xlsx"}),
    "contrasts": lambda *size: (contrasts(*size), CONTRASTS),
    "filter": lambda *size: (counts(*size), COUNTS | {"filter": {"year": {"min": 2000}}}),
    "missing": missing,
    "letters and join": letters_and_join,
    "header of two rows": two_row_header,
    "wide rows": wide_rows,
    "rename patterns": rename_patterns,
    "rename in contrasts": renamed_contrasts,
    "result cells of counts": count_cells,
    "result cells of means": mean_cells,
    "result cells of intervals": interval_cells,
    "medians": medians,
    "changes": changes,
    "clusters": clusters,
    "crossover": crossover,
    "follow_up": follow_up,
    "p_value": p_values,
    "comparator_se": against_control,
    "missing_sd": missing_sd,
    "pick": pick,
    "composite": composite,
    "characteristics": characteristics,
    "league rows": league_rows,
    "league matrix": league_matrix,
}
