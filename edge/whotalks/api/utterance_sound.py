"""Gives each utterance its sound, piece by piece and then whole, by delay-and-sum beamforming."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.messages import Event, Message, Speaker, SpeechChunk, Talker, Utterance
from whotalks.base.signals import RATE_HZ, Sound
from whotalks.base.sink import Sink
from whotalks.config.schema import Config
from whotalks.pipeline.pipeline import Pipeline

MARGIN_S = 0.15
"""Added at both ends, so that a recogniser gets the whole first and last sound."""
LOOK_BACK_S, LONGEST_S = 5.0, 300.0
CHUNK_SAMPLES = 1536
CONTEXT_SAMPLES = 32
"""Steering reads this far beyond both ends, so that chunks join without a click."""


class RecentSound:
    """Blocks by position: a count of samples, which runs on evenly although the blocks' times jitter."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[int, Sound]] = deque()
        """Each with the position of its end."""
        self.end = 0

    def add(self, block: Sound) -> None:
        self.end += len(block.samples)
        self._blocks.append((self.end, block))

    def forget(self, before_s: float) -> None:
        while self._blocks and self._blocks[0][1].t_s < before_s:
            self._blocks.popleft()

    def position(self, t_s: float) -> int:
        """Of the first sample that is held from that time on."""
        position = self.end
        for end, block in reversed(self._blocks):
            if block.t_s <= t_s:
                break
            position = end - min(round((block.t_s - t_s) * RATE_HZ), len(block.samples))
        return position

    def time_s(self, position: int) -> float:
        end, block = self._since(position)[0]
        return block.t_s - (end - position) / RATE_HZ

    def read(self, start: int, end: int, channels: list[int]) -> Floats:
        """Whatever is not held is silence."""
        samples = np.zeros((end - start, len(channels)), np.float32)
        for block_end, block in self._since(start):
            block_start = block_end - len(block.samples)
            low, high = max(block_start, start), min(block_end, end)
            if low < high and max(channels) < block.samples.shape[1]:
                samples[low - start : high - start] = block.samples[
                    low - block_start : high - block_start, channels
                ]
        return samples

    def _since(self, position: int) -> deque[tuple[int, Sound]]:
        blocks: deque[tuple[int, Sound]] = deque()
        for each in reversed(self._blocks):
            if each[0] <= position:
                break
            blocks.appendleft(each)
        return blocks


@dataclass
class _Open:
    """An utterance in progress."""

    start_s: float
    talker: Event | Speaker | Talker | Utterance
    """The newest message about them."""
    heard_s: float
    """When they last talked. Later sound is held back, because it may be the next person's."""
    sent: int | None = None
    """The position that the chunks have reached."""


class UtteranceSound(Sink):
    """Hands every message on to `then`. It holds sound only for open utterances and a few seconds."""

    def __init__(self, config: Config, pipeline: Pipeline, then: Sink) -> None:
        self._channels, self._pipeline, self._then = config.microphones.used_channels, pipeline, then
        self._recent, self._t_s = RecentSound(), 0.0
        self._open: dict[int, _Open] = {}

    def sound(self, sound: Sound) -> None:
        for block in self._pipeline.without_echo():
            self._recent.add(block)
            self._t_s = max(self._t_s, block.t_s)
        wanted_s = min([sound.t_s, *(each.start_s for each in self._open.values())]) - LOOK_BACK_S
        self._recent.forget(max(wanted_s, sound.t_s - LONGEST_S))
        for number, each in self._open.items():
            end = min(self._recent.position(each.heard_s + MARGIN_S), self._recent.end - CONTEXT_SAMPLES)
            self._send_chunk(number, end, least_samples=CHUNK_SAMPLES)

    def take(self, message: Message) -> None:
        self._t_s = max(self._t_s, message.t)
        if isinstance(message, Speaker):
            self._follow(message)
        elif isinstance(message, Utterance):
            message = self._complete(message)
        elif isinstance(message, Event) and message.utterance is not None:
            if message.kind == "turn_started" and message.start_t is not None:
                self._open[message.utterance] = _Open(message.start_t, message, heard_s=message.t)
            elif message.kind == "turn_ended":
                self._open.pop(message.utterance, None)
        self._then.take(message)

    def finish(self) -> None:
        self._recent = RecentSound()

    def _follow(self, speaker: Speaker) -> None:
        for number, each in self._open.items():
            others = (other for other in speaker.also if other.track == each.talker.track)
            if talker := speaker if speaker.utterance == number else next(others, None):
                each.heard_s = speaker.t - speaker.pause_s
                if talker.person or not each.talker.person:
                    each.talker = talker

    def _complete(self, utterance: Utterance) -> Utterance:
        start = self._recent.position(utterance.start_t - MARGIN_S)
        end = self._recent.position(utterance.end_t + MARGIN_S)
        if utterance.id in self._open:
            self._open[utterance.id].talker = utterance
            self._send_chunk(utterance.id, end, least_samples=1)
        sound = self._steered(start, end, utterance.room_bearing_deg) if start < end else None
        return replace(utterance, sound=sound)

    def _send_chunk(self, number: int, end: int, least_samples: int) -> None:
        utterance = self._open[number]
        start, talker = utterance.sent, utterance.talker
        if start is None:
            start = self._recent.position(utterance.start_s - MARGIN_S)
        if end - start >= least_samples:
            utterance.sent, sound = end, self._steered(start, end, talker.room_bearing_deg)
            start_s = self._recent.time_s(start)
            self._then.take(SpeechChunk(self._t_s, number, talker.person, talker.name, start_s, sound))

    def _steered(self, start: int, end: int, room_bearing_deg: float | None) -> Floats:
        states = self._pipeline.channel_states
        working = [index for index, state in enumerate(states) if state in ("ok", "clipping")] or [0]
        channels = [self._channels[index] for index in working]
        delays_s = None if room_bearing_deg is None else self._pipeline.delays_s(room_bearing_deg)
        if delays_s is None or len(working) < 2:
            # Channels that are summed without their delays would cancel some frequencies.
            return self._recent.read(start, end, channels[:1])[:, 0]
        samples = self._recent.read(start - CONTEXT_SAMPLES, end + CONTEXT_SAMPLES, channels)
        return delay_and_sum(samples, np.asarray(delays_s)[working])[CONTEXT_SAMPLES:-CONTEXT_SAMPLES]


def delay_and_sum(samples: Floats, delays_s: Floats) -> Floats:
    """`delays_s` is how much later each channel hears the wanted sound."""
    length = -(-(len(samples) + 64) // 2048) * 2048  # A round length is quick, and nothing wraps around.
    phases = 2 * np.pi * np.fft.rfftfreq(length, 1 / RATE_HZ)
    spectrum = sum(
        np.fft.rfft(channel, length) * np.exp(1j * phases * delay_s)
        for channel, delay_s in zip(samples.T, delays_s, strict=True)
    )
    return np.fft.irfft(spectrum / len(delays_s), length)[: len(samples)].astype(np.float32)
