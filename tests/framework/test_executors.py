"""Results are the same on any executor, and survive the death of a Dask worker."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import evirank
from evirank.cli import main
from tests.benchmarks.inputs import patients
from tests.support.paths import SPECS
from tests.support.plugins import plugin_of
from tests.support.running import nma_spec
from tests.support.scores import msc_spec

FATAL = evirank.Measure(
    name="fatal",
    summary="",
    better="higher",
    compute="tests.support.plugins:mean_or_die",
    options_schema=evirank.options_schema(marker={"type": "string"}),
)


@pytest.fixture
def spec(tmp_path):
    """A bootstrap with imputation, on simulated cohorts in partitioned Parquet."""
    frame = patients(900, 4, 3)(seed=1)
    frame.loc[::9, "s1"] = None
    frame.to_parquet(tmp_path / "cohorts", partition_cols=["cohort"])
    reader = {"file": "cohorts", "scores": dict.fromkeys(["s0", "s1", "s2"], "higher")}
    content = msc_spec(reader, covariance="bootstrap", draws=100, impute=2)
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(content))
    return tmp_path / "spec.yaml"


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as local:
        yield local


def assert_same_as_serial(spec, results):
    assert not results.failed
    pd.testing.assert_frame_equal(results.table(), evirank.run(spec).table(), check_exact=True)


def by_cli(spec, *words):
    out = spec.with_name("out")
    ran = CliRunner().invoke(main, ["run", str(spec), "--no-report", "--out", str(out), *words])
    assert ran.exit_code == 0, ran.output
    return evirank.load(out)


def test_threads(spec):
    with ThreadPoolExecutor(3) as pool:
        assert_same_as_serial(spec, evirank.Runner(executor=pool).run(spec))


def test_local_processes(spec):
    assert_same_as_serial(spec, by_cli(spec, "--jobs", "2"))


def test_a_dask_cluster(spec, cluster):
    assert_same_as_serial(spec, by_cli(spec, "--dask", cluster.scheduler_address))


def test_a_worker_that_dies_mid_run_changes_nothing(spec, cluster):
    content, marker = yaml.safe_load(spec.read_text()), spec.with_name("died")
    content["estimators"]["fit"] |= {"measure": "fatal", "measure_options": {"marker": str(marker)}}
    spec.write_text(yaml.safe_dump(content))
    plugins = [plugin_of(FATAL)]
    with cluster.get_client() as client:
        survived = evirank.Runner(plugins, executor=client.get_executor(pure=False)).run(spec)
    assert marker.exists()
    assert not survived.failed
    serial = evirank.Runner(plugins).run(spec)
    pd.testing.assert_frame_equal(survived.table(), serial.table(), check_exact=True)


def test_a_batch_goes_on_past_a_faulty_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, tau2 in {"a": 0.25, "bad": "rml", "c": 0.5}.items():
        content = nma_spec({"file": str(SPECS / "data/senn2013.csv")}, tau2=tau2)
        Path(f"{name}.yaml").write_text(yaml.safe_dump(content))
    ran = CliRunner().invoke(
        main, ["run", "a.yaml", "bad.yaml", "c.yaml", "--jobs", "2", "--no-report"]
    )
    assert (ran.exit_code, ran.stderr[:9]) == (2, "bad.yaml:")
    stored = [evirank.load(f"results/{name}").table("fit", "tau2") for name in "ac"]
    assert [table["estimate"].item() for table in stored] == [0.25, 0.5]


def test_workers_end_when_their_parent_is_killed():
    code = (
        "import os; from evirank.workers import workers\n"
        "with workers(2, None) as pool:\n"
        "    list(pool.map(abs, range(4))); os.kill(os.getpid(), 9)"
    )
    # The workers share the pipe, so that it closes only when the last of them has ended.
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, timeout=120, check=False
    )
    assert abs(ended.returncode) == 9
