"""The service on a real RTSP server, on HTTP and on standard input, all on loopback."""

import signal
import socket
import struct
import subprocess
import time
from functools import partial

import numpy as np
import pytest

from rigs.broker import Mosquitto, Subscriber
from rigs.demo_truth import CLIP, TURNS
from rigs.rtsp import PASSWORD, RtspServer
from rigs.running import Running
from rigs.scene import rig
from rigs.waiting import free_port, wait_for
from whotalks.base.signals import Sound
from whotalks.config.schema import Config
from whotalks.devices import stream
from whotalks.devices.clock import InputClock
from whotalks.devices.live import Devices
from whotalks.devices.media import Recording


@pytest.fixture
def heard(tmp_path):
    with Mosquitto(tmp_path) as broker, Subscriber(broker.port) as subscriber:
        subscriber.settings = rig() | {"mqtt": {"port": broker.port}}
        yield subscriber


def first_talker(speaker):
    return speaker["visible"] and abs(speaker["bearing_deg"] - TURNS[0].bearing_deg) < 3


def test_rtsp_is_followed_through_absence_a_stall_and_a_restart_and_its_password_stays_secret(
    tmp_path, heard
):
    def becomes(state):
        health = heard.wait("health", lambda health: health["microphone"] == health["camera"] == state)
        assert health["ok"] == (state == "ok"), health["problems"]
        assert PASSWORD not in repr(heard.received)
        heard.clear()

    with (
        RtspServer(CLIP) as server,
        Running(tmp_path, heard.settings, "run", "--input", server.url) as service,
    ):
        becomes("absent")
        server.start()
        becomes("ok")
        assert "direction" in heard.wait("speaker", first_talker)["cues"]
        server.freeze()
        becomes("frozen")
        server.stop()
        server.start()
        becomes("ok")
        heard.wait("speaker", first_talker)
        service.configure({"camera": {"device": server.url}})
        assert PASSWORD not in service.output() + service.command("config", "show").stdout
        assert PASSWORD not in service.command("replay", server.url).stderr
        assert service.stop() == 0


def test_standard_input_is_played_to_its_end(tmp_path, heard):
    cut = ["ffmpeg", "-v", "error", "-i", CLIP, "-t", str(TURNS[0].end_s), "-vn", "-f", "wav", "-"]
    service = Running(tmp_path, heard.settings)
    assert service.command("run", "--input", "-", input=subprocess.check_output(cut)).returncode == 0
    utterance = heard.wait("utterance")
    assert utterance["room_bearing_deg"] == pytest.approx(TURNS[0].bearing_deg, abs=10)
    assert utterance["end_t"] - utterance["start_t"] == pytest.approx(
        TURNS[0].end_s - TURNS[0].start_s, abs=0.5
    )
    assert any("no picture" in str(health["notices"]) for health in heard.on("health"))


def test_a_piped_file_goes_on_after_a_reload(tmp_path, heard):
    cut = ["ffmpeg", "-v", "error", "-i", CLIP, "-t", str(TURNS[2].end_s), "-vn", "-f", "wav", "-"]
    with Running(tmp_path, heard.settings, "run", "--input", "-") as service:
        sender = subprocess.Popen(cut, stdout=service.process.stdin)
        service.process.stdin.close()
        heard.wait("speaker", lambda speaker: speaker["speaking"])
        service.process.send_signal(signal.SIGHUP)
        assert service.process.wait(120) == sender.wait() == 0
    assert "has been reloaded" in service.output()
    for turn in TURNS[1:3]:
        heard.wait("utterance", partial(is_from, turn), timeout_s=5)
    later = [each for each in heard.on("utterance") if is_from(TURNS[1], each) or is_from(TURNS[2], each)]
    assert len(later) == 2, "each talker has an utterance of their own"
    assert later[1]["end_t"] - later[0]["start_t"] == pytest.approx(TURNS[2].end_s - TURNS[1].start_s, abs=1)


def test_a_piped_file_loses_no_sound_to_a_reload_that_turns_its_picture_off(tmp_path, heard):
    cut = ["ffmpeg", "-v", "error", "-i", CLIP, "-t", str(TURNS[1].end_s), "-c", "copy", "-f", "nut", "-"]
    with Running(tmp_path, heard.settings, "run", "--input", "-") as service:
        sender = subprocess.Popen(cut, stdout=service.process.stdin)
        service.process.stdin.close()
        heard.wait("speaker", lambda speaker: speaker["speaking"])
        service.configure(heard.settings | {"camera": {"enabled": False}})
        service.process.send_signal(signal.SIGHUP)
        assert service.process.wait(120) == sender.wait() == 0
    assert heard.wait("utterance", partial(is_from, TURNS[1]), timeout_s=5)["track"] is None


def is_from(turn, utterance):
    return utterance["room_bearing_deg"] == pytest.approx(turn.bearing_deg, abs=10)


def test_a_playlist_on_standard_input_reaches_no_server(tmp_path, heard):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        ended = Running(tmp_path, heard.settings).command("run", "--input", "-", input=playlist.encode())
        assert ended.returncode == 1 and "whotalks: standard input holds no sound" in ended.stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_each_sense_may_come_from_an_http_stream_of_its_own():
    sources = {"microphones": "sine=r=44100 -f mp3", "camera": "testsrc=s=96x64:r=10 -f mpjpeg"}
    urls, items = {sense: f"http://127.0.0.1:{free_port()}/a" for sense in sources}, []
    servers = [
        subprocess.Popen(f"ffmpeg -v quiet -nostdin -re -f lavfi -i {source} -listen 1 {urls[sense]}".split())
        for sense, source in sources.items()
    ]
    devices = Devices(
        Config(**{sense: {"device": urls[sense]} for sense in urls}), InputClock(), items.append
    )
    devices.start()
    try:
        wait_for(lambda: sum(not isinstance(item, Sound) for item in items) > 20 and not devices.problems())
        wait_for(lambda: devices.health()["rate_hz"] == 44100)
    finally:
        devices.stop()
        for server in servers:
            server.kill()
            server.wait()
    frames_s = [item.t_s for item in items if not isinstance(item, Sound)]
    assert (frames_s[-1] - frames_s[0]) / (len(frames_s) - 1) == pytest.approx(0.1, rel=0.3)


def test_a_stream_whose_picture_stops_while_its_sound_goes_on_is_not_ok(monkeypatch):
    monkeypatch.setattr(stream, "PAUSE_S", 0.5)
    url, senses = (
        f"http://127.0.0.1:{free_port()}/a",
        "-f lavfi -i testsrc=s=96x64:d=0.3 -re -f lavfi -i sine=d=30 -max_interleave_delta 100000",
    )
    with subprocess.Popen(f"ffmpeg -v quiet -nostdin {senses} -f nut -listen 1 {url}".split()) as server:
        devices = Devices(Config(microphones={"device": url}, camera={"device": url}), InputClock(), id)
        devices.start()
        try:
            wait_for(lambda: "has lost its picture" in str(devices.problems()), timeout_s=30)
        finally:
            devices.stop()
            server.kill()


def test_a_live_stream_with_more_sound_than_its_sample_rate_says_is_not_ok(monkeypatch):
    monkeypatch.setattr(stream, "DEAF_S", 1)
    url = f"http://127.0.0.1:{free_port()}/a"
    line = f"ffmpeg -v quiet -nostdin -readrate 3 -f lavfi -i sine=d=90 -f nut -listen 1 {url}"
    with subprocess.Popen(line.split()) as server:
        devices = Devices(Config(microphones={"device": url}, camera={"enabled": False}), InputClock(), id)
        devices.start(since_s=time.monotonic())  # So that, like RTSP, it is not taken for a file.
        try:
            wait_for(lambda: "gives no sound in time" in str(devices.problems()), timeout_s=30)
        finally:
            devices.stop()
            server.kill()


@pytest.mark.parametrize("way", ["off from the start", "briefly off", "backlog over HTTP"])
def test_nothing_captured_while_switched_off_is_recorded(tmp_path, heard, way):
    """The sender gives a constant level: negative while the switch is off."""
    header = b"RIFF\xff\xff\xff\xffWAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, 16000, 32000, 2, 16)
    header += b"data\xff\xff\xff\xff"
    settings, file = {"mqtt": heard.settings["mqtt"], "camera": {"enabled": False}}, tmp_path / "a.mkv"

    def sound(level, seconds):
        return np.full(round(seconds * 16000), level, "<i2").tobytes()

    def send(level, seconds):
        began_s = time.monotonic()
        for step in range(round(seconds * 10)):
            time.sleep(max(began_s + step / 10 - time.monotonic(), 0))
            sender.write(sound(level, 0.1))

    def switch(on):
        heard.publish("whotalks/lab/set/enabled", "true" if on else "false")

    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"http://127.0.0.1:{server.getsockname()[1]}/a" if "HTTP" in way else "-"
        service = Running(tmp_path, settings, "run", "--input", source, "--record", file)
        if way != "briefly off":
            service.state.mkdir(mode=0o700)
            (service.state / "switched-off").touch()
        with service:
            heard.wait("health")
            if "HTTP" in way:
                switch(True)
                sender = server.accept()[0].makefile("wb", 0)
                sender.write(b"HTTP/1.0 200 OK\r\n\r\n" + header + sound(-9000, 12))
            else:
                sender = service.process.stdin
                sender.write(header)
                if way == "briefly off":
                    send(9000, 3)
                    switch(False)
                    service.wait_to_log("switched off")
                sender.write(sound(-9000, 12 if "start" in way else 0.3))
                switch(True)
            send(-9000, 1)  # Held back by an encoder.
            send(9000, 5)
            assert service.stop() == 0
    with Recording(file) as recording:
        samples = np.concatenate([each.samples for each in recording])
    assert samples.min() > 0 and len(samples) > 16000
