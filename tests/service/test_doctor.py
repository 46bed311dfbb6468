"""`doctor`, with real PyAudio on a virtual device and a real broker."""

import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from rigs.broker import Mosquitto, Subscriber
from rigs.microphone import VirtualMicrophone
from rigs.picamera import FakeCamera
from rigs.running import Running
from rigs.waiting import free_port
from whotalks.config.schema import Config
from whotalks.enrolment.store import Store
from whotalks.models.folder import Models
from whotalks.service.doctor.machine_checks import check_login, check_models, check_people, check_permissions
from whotalks.service.doctor.sensor_checks import check_camera

NOBODY = 65534


def room(channels, seconds=60):
    rng = np.random.default_rng(0)
    swell = 1.2 + np.sin(np.arange(16000 * seconds) / 2000)[:, None]
    return (rng.normal(0, 0.02, (len(swell), 1)) + rng.normal(0, 0.01, (len(swell), channels))) * swell


def settings(port, **microphones):
    return {
        "microphones": {"device": "array", "rate_hz": 16000} | microphones,
        "camera": {"enabled": False},
        "mqtt": {"host": "127.0.0.1", "port": port},
    }


def faults(report):
    """A loaded machine may starve the virtual device, so its rate has a test of its own."""
    return re.findall(r"^FAULT (?!sample rate)\S+ +(.*)", report.stdout, re.MULTILINE)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


@pytest.mark.usefixtures("lip_models")
def test_a_sound_rig_has_no_faults(tmp_path, broker, models):
    with VirtualMicrophone(16000) as microphone:
        microphone.play(room(2))
        config = settings(broker.port, preset="respeaker-2mic-v1") | {"camera": {}}
        whotalks = Running(tmp_path, config, env=microphone.env, camera=FakeCamera(tmp_path))
        report = whotalks.command("doctor", "--seconds", "3")
    assert faults(report) == []
    for subject in ("permissions", "models", "broker", "microphones", "channels", "direction", "view"):
        assert re.search(f"^ok +{subject}", report.stdout, re.MULTILINE), report.stdout + report.stderr
    assert not whotalks.state.exists()


def test_silent_copied_and_clipping_channels_are_named_with_their_cure(tmp_path, broker):
    sound = room(4)
    sound[:, 1], sound[:, 2], sound[:, 3] = 0, sound[:, 0], sound[:, 3] * 30
    with VirtualMicrophone(16000, 4) as microphone:
        microphone.play(sound)
        whotalks = Running(tmp_path, settings(broker.port, channels=[0, 1, 2, 3]), env=microphone.env)
        report = whotalks.command("doctor", "--seconds", "3")
    assert [fault[:15] for fault in faults(report)] == [
        "Channel 1 is si",
        "Channel 2 is a ",
        "Channel 3 clips",
    ]
    assert "Lower the capture gain" in report.stdout
    assert report.returncode == 1


def test_a_missing_device_and_broker_are_both_reported(tmp_path):
    with VirtualMicrophone() as microphone:
        report = Running(tmp_path, settings(free_port(), device="seeed"), env=microphone.env).command(
            "doctor"
        )
    broker, device = faults(report)
    assert "broker" in broker
    assert '"seeed"' in device and '"array"' in device
    assert report.stderr == "whotalks: 2 faults found\n"


def test_a_card_with_the_wrong_clock_is_found(tmp_path, broker):
    with VirtualMicrophone(16000) as microphone:
        pipe, asoundrc = microphone.folder / "pipe", microphone.folder / ".asoundrc"
        load = f"pactl load-module module-pipe-source source_name=fast file={pipe} rate=16000 channels=2"
        subprocess.run(load.split(), env=microphone.env, check=True, capture_output=True)
        asoundrc.write_text(asoundrc.read_text().replace("mic.monitor", "fast"))
        sound, done = (room(2) * 32767).astype("<i2"), threading.Event()

        def feed_at_20_khz():
            writer, start_s, sent = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), time.monotonic(), 0
            while not done.wait(max(0, start_s + sent / 20000 - time.monotonic())):
                with suppress(BlockingIOError):
                    os.write(writer, sound[sent % len(sound) :][:200].tobytes())
                sent += 200
            os.close(writer)

        feeder = threading.Thread(target=feed_at_20_khz)
        feeder.start()
        try:
            report = Running(tmp_path, settings(broker.port), env=microphone.env).command(
                "doctor", "--seconds", "4"
            )
        finally:
            done.set()
            feeder.join()
    [measured_hz] = re.findall(r"FAULT sample rate +The card delivers (\d+)", report.stdout)
    assert int(measured_hz) == pytest.approx(20000, rel=0.15)
    assert "wrong clock" in report.stdout


def test_a_running_service_is_asked_and_keeps_its_devices(tmp_path, broker):
    with VirtualMicrophone(16000) as microphone, Subscriber(broker.port) as subscriber:
        microphone.play(room(1, 240).repeat(2, axis=1))
        with Running(tmp_path, settings(broker.port), env=microphone.env) as whotalks:
            subscriber.wait("health", lambda health: health["channels"] == ["ok", "duplicated"])
            report = whotalks.command("doctor")
            whotalks.configure(settings(broker.port) | {"camera": {}})
            calibration = whotalks.command("calibrate")
    assert "its own report" in report.stdout
    assert faults(report) == ["Channel 1 is a copy of another, so there is no direction from sound."]
    assert "stop it first" in calibration.stderr


@contextmanager
def unprivileged():
    """Root may use anything. access(2) goes by the real user alone."""
    uid = os.getuid()
    os.setresuid(uid or NOBODY, -1, -1)
    try:
        yield
    finally:
        os.setresuid(uid, -1, -1)


def test_devices_and_files_that_the_user_may_not_use_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o777)
    for name in ("video0", "store"):
        (tmp_path / name).touch(0o400)
    if os.getuid() == 0:
        os.chown("video0", 0, NOBODY)
    here = tmp_path.relative_to(tmp_path)
    with unprivileged():
        device, state = check_permissions(Config(), here, devices=here)
    assert "video0" in device.text and "usermod -aG" in device.mend
    assert state.level == "FAULT" and "chown" in state.mend


def test_missing_and_damaged_models(tmp_path, models):
    folder = Models(tmp_path)
    assert [finding.level for finding in check_models(folder)] == ["FAULT"]
    for role in ("faces", "mesh", "bodies", "speech"):
        folder.path(role).symlink_to(models.path(role))
    [names] = check_models(folder)
    assert names.level == "note" and "names are off" in names.text
    folder.path("voiceprint").write_text("<html>")
    assert "damaged" in list(check_models(folder))[-1].text


def test_a_damaged_store(tmp_path):
    Store(tmp_path).path.write_text("not a database" * 100)
    assert check_people(tmp_path).level == "FAULT"


def test_a_refused_password_is_reported_and_not_shown(tmp_path):
    with Mosquitto(tmp_path, users={"pi": "right"}) as broker:
        mqtt = {"host": "127.0.0.1", "port": broker.port, "username": "pi", "password": "hunter2"}
        finding = check_login(Config(mqtt=mqtt).mqtt)
    assert finding.level == "FAULT" and "hunter2" not in repr(finding)


def test_a_slow_camera_and_a_wrong_view_are_noted():
    health = {"camera": "ok", "camera_name": "imx708_wide", "fps": 6, "fov_deg": 102.0}
    rate, view = check_camera(Config(camera={"preset": "pi-camera-3"}).camera, health)
    assert (rate.level, view.level) == ("note", "note")
    assert "66°" in view.text and "102°" in view.text
