"""`calibrate` through the real models, on recordings whose rig is known."""

import re
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from rigs.demo_truth import CLIP
from rigs.microphone import VirtualMicrophone
from rigs.picamera import FakeCamera
from rigs.running import Running
from rigs.scene import rig


def test_swapped_channels_and_a_late_picture_are_found_in_a_scene(tmp_path, shared, models):
    scene, late = shared / "scenes/table.mkv", tmp_path / "late.mkv"
    inputs = ["-itsoffset", "0.2", "-i", scene, "-i", scene, "-map", "0:v", "-map", "1:a"]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-t", "53", "-c", "copy", late], check=True)
    config = tmp_path / "config.toml"
    config.write_text("[microphones]\nchannels = [1, 0]\n[camera]\nfov_deg = 66\n")
    command = [sys.executable, "-m", "whotalks", "calibrate", "--input", late, "--config", config, "--write"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = tomllib.loads(done.stdout)
    assert np.abs(np.array(found["microphones"]["positions_mm"]) - [[0, -29], [0, 29]]).max() < 5
    assert found["camera"] == {"delay_s": pytest.approx(0.2, abs=0.04)}
    assert tomllib.loads(config.read_text())["camera"] == found["camera"] | {"fov_deg": 66}


def test_listeners_who_move_their_lips_do_not_spoil_the_measurement(tmp_path, shared, models):
    calibrating = Running(tmp_path, {"camera": {"fov_deg": 66}})
    done = calibrating.command("calibrate", "--input", shared / "scenes/table.mkv")
    found_mm = tomllib.loads(done.stdout)["microphones"]["positions_mm"]
    assert np.abs(np.array(found_mm) - [[0, 29], [0, -29]]).max() < 5


def test_the_demo_clip_agrees_with_its_own_rig(tmp_path, models):
    done = Running(tmp_path, rig()).command("calibrate", "--input", CLIP)
    assert "agrees with the microphones" in done.stdout, done.stdout + done.stderr
    assert "microphones" not in tomllib.loads(done.stdout)


@pytest.mark.usefixtures("lip_models")
def test_a_recording_with_no_picture_is_refused(tmp_path, models):
    sound = tmp_path / "sound.wav"
    subprocess.run(["ffmpeg", "-v", "error", "-i", CLIP, "-t", "1", sound], check=True)
    done = Running(tmp_path, {}).command("calibrate", "--input", sound)
    assert done.returncode == 1
    assert done.stderr == f"whotalks: calibrating needs both sound and picture, but {sound} lacks one\n"


def test_live_it_leads_from_place_to_place_and_claims_nothing_of_silence(tmp_path, models):
    with VirtualMicrophone(16000) as microphone:
        microphone.play(np.random.default_rng(0).normal(0, 0.003, (16000 * 120, 2)))
        settings = {"microphones": {"device": "array"}}
        whotalks = Running(tmp_path, settings, env=microphone.env, camera=FakeCamera(tmp_path))
        done = whotalks.command("calibrate", "--seconds", "3", "--no-sides")
    assert re.findall(r"\d/\d", done.stderr) == ["1/3", "2/3", "3/3"], done.stderr
    assert "not in the picture" in done.stderr and "no speech was heard" in done.stderr
    assert (done.returncode, done.stdout) == (1, "")
