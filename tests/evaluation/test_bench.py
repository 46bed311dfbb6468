import re
import subprocess
import sys

import pytest

from rigs.demo_truth import CLIP, CONFIG


def bench(folder, *words):
    command = [sys.executable, "-m", "whotalks", "bench", *words, "--state-dir", folder / "state"]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_stage_is_reported_beside_the_baseline(tmp_path, models):
    short = tmp_path / "short.mkv"
    subprocess.run(["ffmpeg", "-v", "error", "-i", CLIP, "-t", "2.5", "-c", "copy", short], check=True)
    done = bench(tmp_path, short, "--config", CONFIG)
    assert done.returncode == 0, done.stderr
    for stage in (
        "decoding",
        "direction",
        "detectors",
        "face mesh",
        "voiceprints",
        "fusion",
        "Peak memory, MB",
    ):
        assert re.search(rf"{stage} +(?!0\.0)\d+\.\d +(?!0\.0)\d+\.\d", done.stdout), stage
    assert re.search(r"subscriber: median \d+ ms", done.stdout) and not (tmp_path / "state").exists()


@pytest.mark.usefixtures("lip_models")
def test_a_missing_file_gets_one_line(tmp_path):
    done = bench(tmp_path, tmp_path / "absent.mp4")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
