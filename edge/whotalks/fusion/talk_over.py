"""How people's speech stands to the device's own: over it, interrupting it, or in answer to it."""

import math
from enum import Enum

from whotalks.hearing.audio_front_end import AudioFeatures

# A voice that still sounds this long after it was first heard over the device's is an interruption. Raising
# it lets longer back-channels pass, and stops the device later.
INTERRUPTION_S = 0.22
# The first speech after the device's own is an answer, if it starts within this time.
ANSWER_WITHIN_S = 5


class OwnVoiceState(Enum):
    SILENT = "The device has not talked lately, or has had its answer."
    TALKING = "The device talks, and nobody has said more than a back-channel."
    INTERRUPTED = "The device talks, and so does someone else."
    AWAITING_ANSWER = "The device has just talked."


class TalkOver:
    def __init__(self) -> None:
        self.state = OwnVoiceState.SILENT
        self._over_since_s, self._answer_by_s = math.inf, -math.inf
        self._answered = False

    def update(self, audio: AudioFeatures) -> bool:
        """Takes every block. True for the one with which an interruption begins."""
        before = self.state
        if audio.own_voice:
            self._answer_by_s, self._answered = audio.t_s + ANSWER_WITHIN_S, False
            self.state = OwnVoiceState.INTERRUPTED if self._interrupts(audio) else OwnVoiceState.TALKING
        else:
            self.state = OwnVoiceState.AWAITING_ANSWER if self._awaits(audio) else OwnVoiceState.SILENT
        return self.state is OwnVoiceState.INTERRUPTED and self.state is not before

    def _awaits(self, audio: AudioFeatures) -> bool:
        self._over_since_s = math.inf
        self._answered |= audio.voiced
        if self._answered and not audio.speaking:
            self._answer_by_s = -math.inf
        return audio.t_s < self._answer_by_s

    def _interrupts(self, audio: AudioFeatures) -> bool:
        """`speaking` holds for a while after a turn, so only the voice itself can start an interruption."""
        if not audio.speaking:
            self._over_since_s = math.inf
            return False
        if not audio.voiced:
            return self.state is OwnVoiceState.INTERRUPTED
        self._over_since_s = min(self._over_since_s, audio.t_s)
        # Lips count as speech only once they have moved for longer than that.
        return audio.by_lips or audio.t_s - self._over_since_s >= INTERRUPTION_S
