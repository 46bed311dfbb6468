"""One engine that runs on and on, while the demo's clip visits it at any time and as other people.

Every network is real. To make new people of the clip's four, the components of each faceprint and voiceprint
are shuffled in a way that belongs to the cast. Time between the visits passes in a jump, or as a quiet room.
"""

from dataclasses import replace
from functools import cache
from unittest import mock

import cv2
import numpy as np

from rigs.clip import signals
from rigs.demo_truth import SECONDS
from rigs.scene import rig
from whotalks.api.engine import Engine
from whotalks.base.frames import YuvFrame
from whotalks.base.signals import RATE_HZ, Sound
from whotalks.base.sink import Sink
from whotalks.config.schema import Config
from whotalks.people.embeddings import Faceprints, Voiceprints, unit
from whotalks.people.voices import average_voice
from whotalks.pipeline import identifier
from whotalks.pipeline.pipeline import Pipeline
from whotalks.web.history import TurnHistory

QUIET_STEP_S = 0.32


@cache
def _clip():
    return [each if isinstance(each, Sound) else YuvFrame(each.t_s, *each.planes()) for each in signals()]


@cache
def _empty_room():
    """The clip's picture with its people blurred away, and the noise before its first word."""
    frame = next(each for each in _clip() if not isinstance(each, Sound))
    noise = np.concatenate([each.samples for each in signals(0.8, picture=False)])
    return [cv2.blur(plane, (len(plane), len(plane))) for plane in frame.planes()], noise.std()


class Visits(Sink):
    def __init__(self, models, **sections):
        self.t_s, self._cast, self._messages, self._rng = 0.0, 0, [], np.random.default_rng(0)
        self._faceprints, self._voiceprints = Faceprints(models), Voiceprints(models)
        self.engine = engine = Engine(Config(**rig() | sections))
        with mock.patch.multiple(identifier, Faceprints=lambda _: self, Voiceprints=lambda _: self):
            engine.pipeline = Pipeline(engine.config, models, pose_at=engine.pose_at)
        self._page = TurnHistory()
        engine.sinks.append(self)

    def _shuffled(self, values):
        rng = np.random.default_rng(self._cast)
        return (
            rng.permutation(values) * rng.choice(np.float32([-1, 1]), len(values)) if self._cast else values
        )

    def unscaled(self, frame, mesh):
        return self._shuffled(self._faceprints.unscaled(frame, mesh))

    def of(self, samples):
        return unit(average_voice() + self._shuffled(self._voiceprints.of(samples) - average_voice()))

    def take(self, message):
        self._page.take(message)
        self._messages.append(message)

    def visit(self, cast=0, until_s=SECONDS):
        """The messages, with `t` counted from the visit's start. Cast 0 is the clip's own people."""
        start_s, self._cast, self._messages = self.t_s, cast, []
        for each in _clip():
            if each.t_s <= until_s:
                self.engine.feed(replace(each, t_s=start_s + each.t_s))
        self.t_s += until_s
        return self._since(start_s)

    def quiet(self, seconds):
        """An empty room, at the pace of resting devices."""
        start_s, self._messages, (planes, level) = self.t_s, [], _empty_room()
        for _ in range(round(seconds / QUIET_STEP_S)):
            self.t_s += QUIET_STEP_S
            noise = self._rng.standard_normal((round(QUIET_STEP_S * RATE_HZ), 2), np.float32)
            self.engine.feed(Sound(self.t_s, level * noise))
            self.engine.feed(YuvFrame(self.t_s, *planes))
        return self._since(start_s)

    def _since(self, start_s):
        messages, self._messages = self._messages, []
        return [replace(each, t=each.t - start_s) for each in messages]
