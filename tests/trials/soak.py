"""The whole service in real time on a flaky RTSP stream, with broker outages, reloads, guests and a viewer.

Each minute begins with one fault, and prints how soon the service was whole again and what it then holds.

PYTHONPATH=tests python tests/trials/soak.py [MINUTES]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from itertools import cycle
from pathlib import Path

from integration import SHARED, TABLE, enrol

from rigs.broker import Mosquitto, Subscriber
from rigs.rtsp import RtspServer
from rigs.running import Running
from rigs.waiting import free_port
from whotalks.service.control import ask
from whotalks.web.access import saved_token

SCENES = "table", "strangers", "crowd", "walk", "in_line"
"""All but the first have people who are not enrolled."""
VIEW_S = 10


def films(folder):
    """The scenes as a camera's smaller stream, joined in five orders, since each connection starts anew."""
    small = "-vf scale=960:540,fps=15 -c:v libx264 -preset veryfast -bf 0 -g 15 -ar 48000 -c:a pcm_s16le"
    for name in SCENES:
        ffmpeg("-i", SHARED / f"scenes/{name}.mkv", *small.split(), folder / f"{name}.mkv")
    for first in range(len(SCENES)):
        order = SCENES[first:] + SCENES[:first]
        (folder / "list").write_text("".join(f"file '{name}.mkv'\n" for name in order))
        ffmpeg("-f", "concat", "-i", folder / "list", "-c:v", "copy", "-c:a", "flac", folder / f"{first}.mkv")
        yield folder / f"{first}.mkv"


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-v", "error", *words], check=True)


def faults(service, server, broker, heard, files):
    """By name: what breaks it, and what mends it."""

    def serve_next():
        server.file = next(files)
        server.start()

    def reload():
        """The old service goes on until its successor has been built."""
        heard.clear()
        service.process.send_signal(signal.SIGHUP)
        heard.wait("status", lambda status: status == "offline")

    def nothing():
        pass

    return {
        "none": (nothing, nothing),
        "stream gone": (server.stop, serve_next),
        "broker gone": (broker.stop, broker.start),
        "stream frozen": (server.freeze, lambda: server.freeze(False)),
        "broker frozen": (broker.freeze, broker.thaw),
        "reload": (nothing, reload),
    }


def view(service, port):
    """As an open page does."""
    address, until_s = f"http://127.0.0.1:{port}/", time.monotonic() + VIEW_S
    headers = {"Authorization": f"Bearer {saved_token(service.state)}"}
    while time.monotonic() < until_s:
        for path in ("api/state", "api/picture"):
            with urllib.request.urlopen(urllib.request.Request(address + path, headers=headers)) as answer:
                answer.read()
        time.sleep(0.2)


def wait_to_be_whole(heard):
    """Until the broker passes on speech from someone in view."""
    time.sleep(1)  # What was queued before the fault proves nothing.
    heard.clear()
    heard.wait("speaker", lambda speaker: speaker["speaking"] and speaker["visible"], timeout_s=60)


def soak(folder, broker, heard, server, minutes):
    rng, files = random.Random(0), cycle(list(films(folder)))
    enrol(TABLE, folder / "state")
    settings = tomllib.loads(TABLE.with_suffix(".toml").read_text())
    settings |= {"mqtt": {"port": broker.port}, "web": {"port": (port := free_port())}}
    server.file = next(files)
    server.start()
    with Running(folder, settings, "run", "--input", server.url) as service:
        wait_to_be_whole(heard)
        choices, process = faults(service, server, broker, heard, files), Path(f"/proc/{service.process.pid}")
        began_s = time.monotonic()
        for minute in range(1, minutes + 1):
            fault = rng.choice(list(choices))
            fail, mend = choices[fault]
            fail()
            time.sleep(outage_s := rng.uniform(1, 20))
            mend()
            mended_s = time.monotonic()
            try:
                wait_to_be_whole(heard)
                outcome = f"a speaker after {time.monotonic() - mended_s:.1f} s"
                view(service, port)
            except (AssertionError, OSError) as error:
                outcome = f"FAILED ({error})"
            time.sleep(max(began_s + 60 * minute - time.monotonic(), 0))
            status = ask(service.state, "status")
            service.notifications()
            descriptors, threads = (len(list((process / name).iterdir())) for name in ("fd", "task"))
            # The system may take back pages of code, which would hide a leak in the resident size.
            own_kib = int((process / "status").read_text().partition("RssAnon:")[2].split()[0])
            print(
                f"minute {minute}: {fault} ({outage_s:.0f} s), {outcome}; {status['memory_mb']} MB, "
                f"{own_kib * 1024 / 1e6:.0f} of them data, {descriptors} descriptors, {threads} threads, "
                f"{status['cpu_cores']} cores, problems {status['problems']}",
                flush=True,
            )
        print("exit status", service.stop())


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as broker,
        Subscriber(broker.port) as heard,
        RtspServer(None) as server,
    ):
        soak(Path(folder), broker, heard, server, int([*sys.argv, 120][1]))
