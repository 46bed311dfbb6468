"""The real command, from a recording or from devices to a real broker."""

import json
import re
import signal
import socket
import subprocess
import time
import urllib.request
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from rigs.broker import Mosquitto, Subscriber
from rigs.demo_truth import CLIP, TURNS
from rigs.microphone import NAME, VirtualMicrophone
from rigs.picamera import FakeCamera
from rigs.running import Running
from rigs.scene import rig, sound_of
from rigs.waiting import free_port, wait_for
from whotalks.devices.media import Recording
from whotalks.enrolment.store import Store

MANUAL = Path(__file__).parents[2] / "docs/mqtt.md"


def documented(topic):
    """The fields in the first column of the tables under that topic's heading."""
    section = re.search(rf"^## `{topic}`\n(.*?)(?=^## )", MANUAL.read_text(), re.DOTALL | re.MULTILINE)[1]
    return {
        name
        for cell in re.findall(r"^\|([^|]*)", section, re.MULTILINE)
        for name in re.findall("`(.+?)`", cell)
    }


def test_a_recording_reaches_mosquitto_sub_at_its_own_pace_as_the_manual_says(tmp_path):
    with Mosquitto(tmp_path) as broker, Subscriber(broker.port) as subscriber, socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        listen = f"mosquitto_sub -h 127.0.0.1 -p {broker.port} -t whotalks/lab/speaker -C 30 -W 120"
        standard = subprocess.Popen(listen.split(), stdout=subprocess.PIPE)
        settings = {
            "mqtt": {"port": broker.port, "home_assistant": True},
            "web": {"port": taken.getsockname()[1]},
        }
        with Running(tmp_path, rig() | settings, "run", "--input", CLIP) as service:
            assert service.process.wait(120) == 0
        subscriber.wait("status", lambda status: status == "offline")
    assert any(json.loads(line)["speaking"] for line in standard.communicate()[0].splitlines())
    assert "Going on without the live page" in service.output()
    assert "Traceback" not in service.output()
    assert not Store(service.state).path.exists(), "a recording teaches the device nothing"

    received = [each for each in subscriber.received if each.topic == "whotalks/lab/speaker"]
    times_s = [each.payload["t"] for each in received]
    with Recording(CLIP) as clip:
        assert times_s == sorted(times_s)
        assert times_s[-1] == pytest.approx(clip.duration_s, abs=0.6)
    assert received[-1].monotonic_s - received[0].monotonic_s > times_s[-1] - times_s[0] - 2
    assert abs(datetime.fromisoformat(received[-1].payload["time"]).timestamp() - time.time()) < 60
    for turn in TURNS:
        during = [each.payload for each in received if turn.start_s < each.payload["t"] < turn.end_s]
        assert any(each["bearing_deg"] == pytest.approx(turn.bearing_deg, abs=10) for each in during), turn
    assert not received[-1].payload["speaking"]

    topics = {each.topic.removeprefix("whotalks/lab/") for each in subscriber.received}
    assert {topic for topic in topics if f"| `{topic}` |" not in MANUAL.read_text()} == {
        next(topic for topic in topics if topic.startswith("homeassistant/"))
    }
    for topic in ("speaker", "utterance", "people", "event", "health", "summary"):
        payloads = subscriber.on(topic)
        parts = [*payloads, *(one for each in payloads if topic == "people" for one in each["people"])]
        assert {key for part in parts for key in part} - {"v", "t", "time"} == documented(topic), topic


def test_the_demo_shows_a_subscribers_view_and_the_page_with_no_broker_there(tmp_path):
    port = free_port()
    with Running(
        tmp_path,
        {"mqtt": {"port": port}, "web": {}, "ptz": {"host": "127.0.0.1", "port": free_port()}},
        "demo",
    ) as demo:
        address = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", demo.output()))[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"<html" in direct.open(address, timeout=30).read()
        assert demo.process.wait(120) == 0
    output = demo.output()
    assert "embedded" in output
    assert re.search(r"whotalks/demo-\w+/speaker +.* speaks, [+-]\d", output)
    assert json.loads(re.search(r"as sent: \S+ (.*)", output)[1])["speaking"]
    assert not re.search("whotalks/lab|PTZ|Traceback", output)
    assert not demo.state.exists()


def test_watch_shows_what_the_service_hears_through_pyaudio_until_ctrl_c(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        VirtualMicrophone(16000) as microphone,
        Subscriber(broker.port) as heard,
    ):
        settings = {"microphones": rig()["microphones"] | {"device": NAME}, "camera": {"enabled": False}}
        settings["mqtt"] = {"port": broker.port}
        with (
            Running(tmp_path / "watch", settings, "watch") as watch,
            Running(tmp_path, settings, env=microphone.env) as service,
        ):
            heard.wait("health", lambda health: health["microphone_name"] == NAME)
            microphone.play(np.tile(sound_of(CLIP), (4, 1)))
            speaker = heard.wait("speaker", lambda each: each["speaking"] and each["bearing_deg"] is not None)
            assert speaker["front_back_ambiguous"]
            assert not speaker["visible"]
            watch.wait_to_log("out of sight")
            assert service.stop(signal.SIGINT) == 0
            watch.wait_to_log("offline")
            assert watch.stop(signal.SIGINT) == 0
        assert microphone.listeners() == 0
    assert "Traceback" not in service.output() + watch.output()


def test_a_recording_of_the_devices_replays(tmp_path):
    with VirtualMicrophone(16000) as microphone:
        microphone.play(np.tile(sound_of(CLIP), (4, 1)))
        settings = {"microphones": {"device": NAME}, "camera": {"rotation_deg": 90, "width_px": 320}}
        command = Running(tmp_path, settings, env=microphone.env, camera=FakeCamera(tmp_path)).command
        path = tmp_path / "minute.mkv"
        recorded = command("record", path, "--seconds", "2")
    assert recorded.returncode == 0, recorded.stderr
    assert path.stat().st_mode & 0o777 == 0o600
    with Recording(path) as recording:
        assert recording.channels == 2
        assert ("fov_deg", 41.0) in [note[1:] for note in recording.notes()]
        assert recording.duration_s == pytest.approx(2, abs=0.3)
        assert {item.size for item in recording if hasattr(item, "size")} == {(180, 320)}
    assert json.loads(command("replay", path, "--json").stdout.splitlines()[-1])["t"] > 1
    size = path.stat().st_size
    assert "File exists" in command("record", path).stderr
    assert path.stat().st_size == size


@pytest.mark.parametrize(
    ("words", "settings", "message"),
    [
        (("run", "--input", "absent.mkv"), {}, "absent.mkv: no such file"),
        (("run",), {"camera": {"enabled": False}, "microphones": {"enabled": False}}, "turns off both"),
        (("watch",), {}, "cannot be reached: Connection refused; `whotalks run` starts one"),
    ],
)
@pytest.mark.usefixtures("lip_models")
def test_bad_input_gets_one_line(tmp_path, words, settings, message):
    ended = Running(tmp_path, settings | {"mqtt": {"port": free_port()}}).command(*words)
    assert ended.returncode == 1
    assert message in ended.stderr
    assert len(ended.stderr.splitlines()) == 1


def test_the_pages_server_is_loaded_by_its_first_visitor_and_ffmpeg_only_for_a_need(room):
    service = room.start(microphones={"rate_hz": 16000}, web={"port": (port := free_port())})
    room.talk()
    room.health(microphone="ok", camera="ok")
    maps = Path(f"/proc/{service.process.pid}/maps")
    assert "/aiohttp/" not in maps.read_text() and "/av/" not in maps.read_text()
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as page:
        assert b"whotalks" in page.read()
    assert "/aiohttp/" in maps.read_text()


@pytest.mark.parametrize(("level", "told"), [("info", True), ("warning", False)])
def test_the_log_level_decides_whether_news_is_logged(tmp_path, level, told):
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", CLIP, "-t", "0.3", short := tmp_path / "a.wav"], check=True
    )
    service = Running(tmp_path, {"log_level": level, "mqtt": {"port": free_port()}})
    ended = service.command("run", "--input", short)
    assert (ended.returncode, "Publishing under" in ended.stderr) == (0, told)
