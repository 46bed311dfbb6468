"""Decides when to decide, which frames to use, and what vision is to read in them."""

import math
from collections.abc import Iterable

from whotalks.base.budget import Budget
from whotalks.cues.cue import NO_WORK, Work
from whotalks.cues.observation import UNSEEN
from whotalks.cues.posterior import SURE, Posterior
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.localizer import News

# Blocks between decisions, unless one is needed at once. Three keep `speaker` at ten a second.
SPEECH_EVERY_S = 0.09
SILENCE_EVERY_S = 0.15
STEADY_AFTER_S = 1
"""Quick exchanges are followed block by block. Less saves CPU, and turns later in them."""
# Between frames: lips need a dozen a second. The slack lets any camera's frames fall on that beat.
BUSY_FRAME_S = 0.08
LIVELY_FRAME_S = 0.12
STILL_FRAME_S = 0.32
SLACK_S = 0.018


class Scheduler:
    def __init__(self, rationed: bool) -> None:
        self.budget, self.rationed = Budget(), rationed
        self.lips = self.bodies = frozenset[int]()
        """The tracks that vision is to read at the next frame."""
        self.every_frame = False
        self._floor, self._calm_since_s = UNSEEN, 0.0
        self.steady_until_s = self._framed_s = -math.inf
        """In a settled turn, only its end is decided before this time, so the sound until then can wait."""

    def decision_is_due(self, audio: AudioFeatures, last: Posterior, news: News) -> bool:
        """At once when speech starts or ends or the voice moves, and while news may settle a doubt."""
        if audio.speaking != last.audio.speaking or audio.after_pause_s is not None:
            return True
        if audio.t_s < self.steady_until_s:
            return False
        if news == News.MOVED or (news and audio.voiced and last.talking[last.floor] < SURE):
            return True
        return audio.t_s - last.audio.t_s >= (
            SPEECH_EVERY_S if audio.speaking or audio.audible else SILENCE_EVERY_S
        )

    def take(self, posterior: Posterior, wishes: Iterable[Work]) -> None:
        asked = [wish for wish in wishes if wish is not NO_WORK]
        self.lips = frozenset[int]().union(*(wish.lips for wish in asked))
        self.bodies = frozenset[int]().union(*(wish.bodies for wish in asked))
        self.every_frame = any(wish.every_frame for wish in asked)
        t_s = posterior.audio.t_s
        if posterior.floor != self._floor or posterior.contested:
            self._floor, self._calm_since_s = posterior.floor, t_s
        steady = posterior.audio.voiced and not asked and t_s - self._calm_since_s > STEADY_AFTER_S
        self.steady_until_s = t_s + SPEECH_EVERY_S * (steady and posterior.settled)

    def frame_is_due(self, t_s: float, lively: bool, turning: bool) -> bool:
        busy = self.lips or self.bodies or turning
        every_s = BUSY_FRAME_S if busy else LIVELY_FRAME_S if lively else STILL_FRAME_S
        return not self.rationed or not 0 <= t_s - self._framed_s + SLACK_S < every_s

    def used_frame(self, t_s: float) -> None:
        self._framed_s = t_s
