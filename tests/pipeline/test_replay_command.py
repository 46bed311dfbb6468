import json
import subprocess
import sys
from pathlib import Path

import pytest

from rigs.demo_truth import CLIP, CONFIG, TURNS

FIELDS = {"v", "t", "time", "speaking", "bearing_deg", "elevation_deg", "bearing_sd_deg", "visible", "track"}


def replay(folder, *words):
    command = [sys.executable, "-m", "whotalks", "replay", *words, "--state-dir", folder / "state"]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


@pytest.mark.usefixtures("lip_models")
def test_json_is_all_of_stdout_repeats_exactly_and_leaves_no_state(tmp_path, models):
    runs = [replay(tmp_path, CLIP, "--config", CONFIG, "--json") for _ in range(2)]
    first, second = ([json.loads(line) | {"time": None} for line in run.stdout.splitlines()] for run in runs)
    assert first == second and len(first) > 100
    assert first[0].keys() >= FIELDS | {"person", "name", "confidence"}
    assert not list(tmp_path.iterdir()) and runs[0].stderr == ""


def test_other_topics_are_printed_and_the_last_utterance_ends_with_the_file(tmp_path, models):
    cut_s = TURNS[0].end_s - 0.5
    subprocess.run(["ffmpeg", "-v", "error", "-i", CLIP, "-t", str(cut_s), "-c", "copy", tmp_path / "a.mkv"])
    speakers, [utterance], targets = (
        [json.loads(line) for line in done.stdout.splitlines()]
        for topic in ("speaker", "utterance", "target")
        if (done := replay(tmp_path, "a.mkv", "--config", CONFIG, "--json", "--topic", topic))
    )
    assert speakers[-1]["speaking"] and speakers[-1]["utterance"] == utterance["id"]
    assert abs(utterance["start_t"] - TURNS[0].start_s) < 0.3 and abs(utterance["end_t"] - cut_s) < 0.3
    assert any(abs(target["pan_deg"] - TURNS[0].bearing_deg) < 3 for target in targets)


def test_it_prints_the_turns_writes_its_files_and_says_what_it_assumed(tmp_path, models):
    done = replay(tmp_path, CLIP, "--timeline", "turns.png", "--rttm", "turns.rttm", "--annotate", "seen.mp4")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Guest") >= len(TURNS) - 1
    assert done.stderr.count("fov_deg") == done.stderr.count("positions_mm") == 1
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size} == {
        "turns.png",
        "turns.rttm",
        "seen.mp4",
    }


@pytest.fixture(scope="module")
def mono(tmp_path_factory):
    path = tmp_path_factory.mktemp("cut") / "mono.wav"
    subprocess.run(["ffmpeg", "-v", "error", "-i", CLIP, "-t", "4", "-ac", "1", path], check=True)
    return path


def test_one_channel_plays_under_a_rig_of_two_and_stdout_holds_only_the_data(tmp_path, models, mono):
    done = replay(tmp_path, mono, "--config", CONFIG, "--rttm", "/dev/stdout")
    assert {line.split()[0] for line in done.stdout.splitlines()} == {"SPEAKER"}
    assert done.returncode == 0 and "[microphones] is not used" in done.stderr


@pytest.mark.parametrize("words", [("replay", "FILE"), ("replay", "FILE", "--json"), ("config", "show")])
def test_a_full_disk_is_an_error_in_words(tmp_path, models, mono, words):
    words = [mono if word == "FILE" else word for word in words]
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "whotalks", *words, "--state-dir", tmp_path]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("whotalks: the result cannot be written: No space left on device\n")


@pytest.mark.usefixtures("lip_models")
def test_an_all_zero_file_is_called_silent_and_nothing_else(tmp_path, models):
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "anullsrc=d=3", tmp_path / "zeros.wav"])
    [notice] = replay(tmp_path, "zeros.wav").stderr.splitlines()
    assert "completely silent" in notice


def test_a_missing_file_gets_one_line(tmp_path):
    done = replay(tmp_path, "absent.mp4")
    assert done.returncode == 1 and "absent.mp4" in done.stderr and len(done.stderr.splitlines()) == 1


def test_two_outputs_cannot_share_a_file(tmp_path):
    done = replay(tmp_path, CLIP, "--timeline", "turns", "--rttm", tmp_path / "turns")
    assert done.returncode == 1 and "a file of its own" in done.stderr
    assert not list(tmp_path.iterdir())


def test_it_says_when_a_recording_has_no_sound(tmp_path, models):
    cut = ["ffmpeg", "-v", "error", "-i", CLIP, "-t", "2", "-an", "-c", "copy", tmp_path / "mute.mkv"]
    subprocess.run(cut, check=True)
    done = replay(tmp_path, "mute.mkv", "--config", CONFIG)
    assert done.returncode == 0 and done.stderr.count("There is no sound") == 1
