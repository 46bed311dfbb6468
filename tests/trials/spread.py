"""How far a clip's accuracy with one microphone depends on chance, such as which frames get looked at.

Each clip is played several times, each time with one more of its first frames and two more pixels of its
edges left out. Judge a change by the means here: a single run of a short clip can be ten points off.

PYTHONPATH=tests python tests/trials/spread.py [RUNS]
"""

import json
import logging
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from integration import SHARED, score

from whotalks.api.replaying import Replay
from whotalks.base.frames import YuvFrame
from whotalks.base.messages import Speaker
from whotalks.base.signals import Sound
from whotalks.base.sink import Sink
from whotalks.config.reader import read_config
from whotalks.config.rig import Microphones
from whotalks.devices.media import Recording

UNMIXED_CHANNEL = 2


class Speakers(Sink):
    def __init__(self):
        self.messages = []

    def take(self, message):
        if isinstance(message, Speaker):
            self.messages.append(asdict(message))


class Disturbed(Replay):
    run = frames = 0

    def feed(self, signal):
        if isinstance(signal, Sound):
            super().feed(signal)
            return
        self.frames += 1
        if self.frames > self.run:
            (y, u, v), cut = signal.planes(), self.run
            super().feed(YuvFrame(signal.t_s, y[2 * cut :, 2 * cut :], u[cut:, cut:], v[cut:, cut:]))


def scored(clip, run):
    config = read_config(clip.with_suffix(".toml"))
    if clip.parent.name == "real":
        config = config.model_copy(update={"microphones": Microphones(channels=[UNMIXED_CHANNEL])})
    with Recording(clip, config) as recording, tempfile.TemporaryDirectory() as state:
        engine, speakers = Disturbed(recording, config, Path(state)), Speakers()
        engine.run = run
        engine.sinks.append(speakers)
        for _ in engine.play():
            pass
    return score(speakers.messages, json.loads(clip.with_suffix(".json").read_text()))


def main(runs):
    logging.disable(logging.WARNING)
    print("clip                  accuracy  after the first half second: mean, least, most")
    for pattern in ("real/talk_*.mkv", "crosstalk/*.mkv"):
        everything = []
        for clip in sorted(SHARED.glob(pattern)):
            everything += (scores := [scored(clip, run) for run in range(runs)])
            who, prompt = [each["who"] for each in scores], fmean(each["prompt"] for each in scores)
            print(f"{clip.stem:22}{prompt:8.1f}{fmean(who):8.1f}{min(who):8.1f}{max(who):8.1f}", flush=True)
        means = (fmean(each[figure] for each in everything) for figure in ("prompt", "who"))
        print("{:22}{:8.1f}{:8.1f}".format("mean", *means))


if __name__ == "__main__":
    main(int([*sys.argv, 8][1]))
