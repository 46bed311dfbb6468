import json
import subprocess
import sys

import pytest

from rigs.demo_truth import CLIP, CONFIG, TURNS


@pytest.fixture
def labels(tmp_path):
    """The demo clip's truth, as a user would write it."""
    seats = "".join(
        f"at{bearing} = {{bearing_deg = {bearing}}}\n" for bearing in {turn.bearing_deg for turn in TURNS}
    )
    (tmp_path / "clip.toml").write_text(f"recording = {json.dumps(str(CLIP))}\n[seats]\n{seats}")
    lines = [
        f"SPEAKER clip 1 {start_s} {end_s - start_s} <NA> <NA> at{bearing} <NA> <NA>\n"
        for start_s, end_s, bearing, _ in TURNS
    ]
    (tmp_path / "clip.rttm").write_text("".join(lines))
    return tmp_path / "clip.toml"


def evaluate(labels, *words):
    common = ["--config", CONFIG, "--state-dir", labels.parent / "state"]
    command = [sys.executable, "-m", "whotalks", "evaluate", labels, *words, *common]
    return subprocess.run(command, capture_output=True, text=True, cwd=labels.parent)


def cells(report, first):
    line = next(line for line in report.splitlines() if line.startswith(f"| {first} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_the_demo_clip_is_evaluated_in_tables_and_plots(labels, models):
    done = evaluate(labels, "--part", "motion", "--part", "no-direction", "--out", "found")
    assert done.returncode == 0, done.stderr
    picked, without_direction = (
        float(cells(done.stdout, row)[0]) for row in ("as configured", "no-direction")
    )
    # One talker is out of view, where only the direction finds them.
    assert picked > 85 > without_direction
    assert float(cells(done.stdout, "direction")[1]) > 85
    *_, video_clean, _, lips = cells(done.stdout, "mean")
    assert 0 <= float(video_clean.split()[0]) <= 1
    assert float(lips.split()[0]) > 0.7
    found = labels.parent / "found"
    assert sorted(path.name for path in found.iterdir()) == ["plots.png", "report.md"]
    assert (found / "report.md").read_text() == done.stdout
    assert (found / "plots.png").read_bytes().startswith(b"\x89PNG")
    assert not (labels.parent / "state").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--part", "lips"], "no part 'lips'; choose from speaker"),
        (["--size", "huge"], "no size 'huge'"),
        (["--out", "clip.rttm"], "cannot make the folder clip.rttm"),
        (["clip.toml"], "same name"),
        (["gone.toml"], "gone.toml cannot be read"),
    ],
)
@pytest.mark.usefixtures("lip_models")
def test_a_mistake_gets_one_line(labels, words, cause):
    done = evaluate(labels, *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
