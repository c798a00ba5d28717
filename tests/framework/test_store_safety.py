"""Nothing is lost: kills, full disks, concurrent runs, strangers' files and other versions."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest

import evirank
from evirank.store.database import file_uri
from tests.support.paths import SPECS
from tests.support.running import RUNNER, nma_spec, pairs, scalar
from tests.support.simulated import simulated_arms

SPEC = nma_spec({"file": str(SPECS / "data/senn2013.csv")})
TABLES = ("steps", "results", "findings")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and rlimits")


def run_in_child(folder, spec=SPEC, prelude=""):
    code = f"import evirank\n{prelude}\nevirank.run({spec!r}, out={str(folder)!r}, report=False)"
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)


@pytest.fixture
def large_spec(tmp_path):
    """A run whose rows outgrow SQLite's cache, so that they reach the file before the commit."""
    simulated_arms(400, 160).to_csv(tmp_path / "large.csv", index=False)
    return nma_spec({"use": "arms", "file": str(tmp_path / "large.csv")})


@posix_only
@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_a_run_killed_while_it_writes_leaves_the_store_as_it_was(
    tmp_path, large_spec, earlier_runs
):
    out = tmp_path / "out"
    before = [RUNNER.run(SPEC, out=out, report=False) for _ in range(earlier_runs)]
    die_at_commit = (
        "import os, sqlite3\n"
        "connect = sqlite3.connect\n"
        "def doomed(*args, **kwargs):\n"
        "    database = connect(*args, **kwargs)\n"
        "    commits = lambda sql: sql == 'COMMIT' and database.total_changes\n"
        "    database.set_trace_callback(lambda sql: commits(sql) and os.kill(os.getpid(), 9))\n"
        "    return database\n"
        "sqlite3.connect = doomed"
    )
    with run_in_child(out, large_spec, die_at_commit) as child:
        assert child.wait() == -signal.SIGKILL
    assert (out / "results.sqlite").stat().st_size > 1_000_000
    for results in before:
        pd.testing.assert_frame_equal(evirank.load(out).table(), results.table())
    assert RUNNER.run(SPEC, out=out, report=False).run.number == earlier_runs + 1


@posix_only
def test_a_full_disk_is_an_error_that_loses_nothing(tmp_path, large_spec):
    before = RUNNER.run(SPEC, out=tmp_path, report=False)
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))"
    with run_in_child(tmp_path, large_spec, limit) as child:
        assert "StoreError" in child.communicate()[1].splitlines()[-1]
    pd.testing.assert_frame_equal(evirank.load(tmp_path).table(), before.table())


def test_runs_into_one_folder_at_once_are_all_kept(tmp_path):
    children = [run_in_child(tmp_path, SPEC | {"title": title}) for title in "abc"]
    assert [child.communicate()[1] for child in children] == [""] * 3
    assert {evirank.load(tmp_path, run).run.title for run in (1, 2, 3)} == set("abc")


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_strangers_file_is_left_alone(tmp_path, kind):
    path = tmp_path / "results.sqlite"
    if kind == "text":
        path.write_text("my notes " * 50)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE mine (x)")
    content = path.read_bytes()
    with pytest.raises(evirank.StoreError):
        RUNNER.run(SPEC, out=tmp_path)
    assert path.read_bytes() == content


def test_other_files_in_the_folder_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    RUNNER.run(SPEC, out=tmp_path, report=False)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_store_from_a_newer_version_is_refused(tmp_path):
    RUNNER.run(SPEC, out=tmp_path, report=False)
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    for use in (evirank.load, lambda folder: RUNNER.run(SPEC, out=folder)):
        with pytest.raises(evirank.StoreError, match="newer version; upgrade"):
            use(tmp_path)


def test_a_format_1_store_opens_whole_and_takes_new_runs(tmp_path):
    """The fixture is never regenerated. It holds Senn 2013 by REML (run 1) and by DL (run 2)."""
    shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "results.sqlite")
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
        stored = [database.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in TABLES]
    RUNNER.run(SPEC, out=tmp_path, report=False)
    runs = [evirank.load(tmp_path, run) for run in (1, 2)]
    sizes = [(len(run.steps), len(run.table()), len(run.findings)) for run in runs]
    assert list(map(sum, zip(*sizes, strict=True))) == stored
    # metafor's rma.mv and netmeta give these.
    assert scalar(runs[0], "tau2").estimate == pytest.approx(0.099917, abs=1e-6)
    assert pairs(runs[1]).loc["Metformin", "Placebo"].y == pytest.approx(-1.1268, abs=5e-5)
    assert runs[0].steps["fit"].outcome.better == "lower"
    assert list(runs[1].table("ranks", "place")["rank"]) == list(range(1, 11))


def test_a_windows_network_path_has_no_authority():
    assert file_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\x\a.db")) == "file:///C:/x/a.db"
