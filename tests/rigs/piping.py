"""Devices on a stream, with no pipeline behind them. Run as a program, they read standard input."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from rigs.stamps import told
from whotalks.base.signals import Sound
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.devices.live import Devices


def plain(signal):
    """Its kind, its time, and its length or size."""
    if isinstance(signal, Sound):
        return "audio", signal.t_s, len(signal.samples)
    return "video", signal.t_s, signal.size


def received(address, tell=told):
    """What is delivered until the stream ends, and each different state of the senses and the problems."""
    items, states = [], []
    config = Config(microphones={"device": address}, camera={"device": address})
    devices = Devices(config, InputClock(), lambda signal: items.append(tell(signal)))
    devices.start()
    while not states or devices.camera.state in ("starting", "ok"):
        time.sleep(0.1)
        health = devices.health()
        if (state := [health["microphone"], health["camera"], devices.problems()]) not in states[-1:]:
            states.append(state)
    devices.stop()
    return items, states


def send(chunks, write):
    """Chunks are each a time and bytes."""
    began_s = time.monotonic()
    for t_s, data in chunks:
        time.sleep(max(began_s + t_s - time.monotonic(), 0))
        write(data)


def piped(chunks, tell=told):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    line, env = [sys.executable, __file__, tell.__name__], os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(line, stdin=-1, stdout=-1, env=env | {"PYTHONSAFEPATH": "1"}) as process:
        process.stdout.readline()
        send(chunks, lambda data: (process.stdin.write(data), process.stdin.flush()))
        return json.loads(process.communicate()[0])


if __name__ == "__main__":
    print(flush=True)
    print(json.dumps(received("-", globals()[sys.argv[1]])))
