"""Which parts of a file's sound are speech, and which of those a given face speaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.signals import RATE_HZ, Frame, Sound
from whotalks.cues.mouth.lip_network import CHUNK_S, CHUNK_SAMPLES, FPS, FRAMES, LipNetwork, mouth_crop
from whotalks.enrolment.lip_landmarks import opening
from whotalks.hearing.silero import BLOCK_SAMPLES, SpeechModel
from whotalks.seeing.mesh import LOWER_LIP, UPPER_LIP, Mesh

MOST_CHANNELS = 8
SPEECH_PEAK = 0.5
MARGIN_S = 0.064
CLIPPED_SHARE = 0.01
STEP_S, WINDOW_S, TALKING_STEP = 0.12, 1.0, 0.007
NETWORK_WINDOW_S, SPEAKING_LOG_ODDS = 2.0, 0.5
LEAST_SHARE, LEAST_SHARE_BY_NETWORK = 0.3, 0.1
"""A listener who laughs or nods passes for speaking less of the speech than this."""


@dataclass(frozen=True)
class Mouth:
    t_s: float
    opening: float
    crop: Pixels

    @staticmethod
    def of(frame: Frame, mesh: Mesh) -> "Mouth":
        x, y = mesh.landmarks[UPPER_LIP + LOWER_LIP, :2].mean(axis=0).tolist()
        return Mouth(frame.t_s, opening(mesh), mouth_crop(frame, x, y, mesh.head.width))


@dataclass(frozen=True)
class Speech:
    """One channel at a set level, a block a row."""

    blocks: Floats
    times_s: Floats
    spoken: NDArray[np.bool_]

    @staticmethod
    def of(sounds: Sequence[Sound], model: SpeechModel) -> "Speech":
        """From the loudest channel that works: one that only hums, hisses or clips is passed over."""
        ends = np.cumsum([len(sound.samples) for sound in sounds])
        if not sounds or ends[-1] < RATE_HZ // 4:
            return Speech(np.empty((0, BLOCK_SAMPLES), np.float32), np.empty(0), np.empty(0, bool))
        samples = np.concatenate([sound.samples for sound in sounds])[: ends[-1] - ends[-1] % BLOCK_SAMPLES]
        times_s = np.interp(
            np.arange(0.5, len(samples) / BLOCK_SAMPLES) * BLOCK_SAMPLES, ends, [each.t_s for each in sounds]
        )
        loudest = samples.T[np.argsort(-samples.std(axis=0), kind="stable")[:MOST_CHANNELS]]
        detected = [_detected(channel, times_s, model) for channel in loudest]
        enough = 0.8 * max(each.spoken.sum() for each in detected)
        faults = [
            (each.spoken.sum() < enough, (np.abs(channel) > 0.99).mean() > CLIPPED_SHARE)
            for each, channel in zip(detected, loudest, strict=True)
        ]
        return detected[faults.index(min(faults))]

    def samples(self) -> Floats:
        """Without its pauses."""
        return self.blocks[self.spoken].ravel()

    def spoken_by(self, mouths: Sequence[Mouth], network: LipNetwork | None) -> Floats:
        """Only where the mouth moves, and where LR-ASD, if it is there, agrees that it speaks."""
        if not mouths:
            return np.empty(0, np.float32)
        seen_s, openings = np.array([(mouth.t_s, mouth.opening) for mouth in mouths]).T
        before, after = (np.interp(self.times_s + side * STEP_S / 2, seen_s, openings) for side in (-1, 1))
        watched = self.spoken & (np.abs(self.times_s[:, None] - seen_s).min(axis=1) < 2 * STEP_S)
        kept = watched & self._exceeds(np.abs(after - before), TALKING_STEP, watched, WINDOW_S)
        if network and kept.any():
            odds = self._log_odds(mouths, seen_s, network)
            kept &= self._exceeds(odds, SPEAKING_LOG_ODDS, watched, NETWORK_WINDOW_S)
        kept &= kept.sum() > (LEAST_SHARE_BY_NETWORK if network else LEAST_SHARE) * watched.sum()
        return replace(self, spoken=kept).samples()

    def _exceeds(
        self, values: Floats, limit: float, counted: NDArray[np.bool_], window_s: float
    ) -> NDArray[np.bool_]:
        """Whether the mean round each block does."""
        near = np.abs(self.times_s[:, None] - self.times_s[counted]) < window_s / 2
        return np.asarray(near @ (values[counted] - limit) > 0)

    def _log_odds(self, mouths: Sequence[Mouth], seen_s: Floats, network: LipNetwork) -> Floats:
        mono, odds = self.blocks.ravel(), np.zeros(len(self.blocks))
        for start in range(0, len(mono) - CHUNK_SAMPLES, round(CHUNK_S * RATE_HZ)):
            block = start // BLOCK_SAMPLES
            nearest = np.abs(seen_s - self.times_s[block] - np.arange(FRAMES)[:, None] / FPS).argmin(axis=1)
            crops = {0: [mouths[index].crop for index in nearest]}
            odds[block:] = network.score(crops, mono[start : start + CHUNK_SAMPLES], start > 0)[0]
        return odds


def _detected(channel: Floats, times_s: Floats, model: SpeechModel) -> Speech:
    centred = channel - channel.mean()
    levelled = centred * (SPEECH_PEAK / (np.quantile(np.abs(centred), 0.999) + 1e-4))
    blocks = levelled.astype(np.float32).reshape(-1, BLOCK_SAMPLES)
    model.reset()
    spoken = np.array([model.probability(block) for block in blocks]) > 0.5
    margin = np.ones(2 * round(MARGIN_S * RATE_HZ / BLOCK_SAMPLES) + 1)
    return Speech(blocks, times_s, np.convolve(spoken, margin, "same") > 0)
