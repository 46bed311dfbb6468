"""The gate: holds the product to floors of accuracy on real people. Raise them as it improves."""

import subprocess
import sys

import pytest

AT_LEAST = {
    "real_pair": {"who": 96, "prompt": 92},
    "real_no_geometry": {"who": 96, "prompt": 92},
    "real_one_mic": {"who": 93, "prompt": 88},
    "walker": {"who": 95},
    "crosstalk": {"who": 90, "prompt": 78, "both": 60},
}
AT_MOST = {"crosstalk": {"der": 12, "der_file": 11}}


@pytest.mark.parametrize("suite", AT_LEAST)
def test_a_suite_keeps_its_floors(suite, shared, lip_models):
    scorer = [sys.executable, shared / "acceptance/suites.py", "--program", f"{sys.executable} -m whotalks"]
    done = subprocess.run([*scorer, suite], capture_output=True, text=True)
    rows = {line.split()[0]: line.split()[1:] for line in reversed(done.stdout.splitlines()) if line}
    assert "mean" in rows, done.stderr
    mean = dict(zip(rows[suite], rows["mean"], strict=True))
    assert all(float(mean[figure]) >= floor for figure, floor in AT_LEAST[suite].items()), done.stdout
    assert all(float(mean[figure]) <= most for figure, most in AT_MOST.get(suite, {}).items()), done.stdout
