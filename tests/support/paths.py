"""Where things are. Files that may not be copied live beside the checkout, and may be absent."""

import json
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SPECS = ROOT / "specs"
REFERENCE = ROOT / "tests/reference"
PITFALLS = ROOT / "tests/plugins/trials/pitfalls"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference files are absent")


@cache
def expected(case):
    """Load the expected results of a case such as "nma/senn2013"."""
    return json.loads((REFERENCE / case / "expected.json").read_text("utf-8"))
