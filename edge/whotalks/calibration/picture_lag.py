"""How late the picture is: the lag at which moving lips best follow the sound."""

import math
from collections.abc import Sequence

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.cues.lip_readings import LAGS_S, LipReading

# Most rigs are within this of no lag, and lags this near to each other count as the same.
USUAL_SD_S = 0.06
# The share of rigs with any other lag. Higher finds one sooner, and follows chance more often.
UNUSUAL_SHARE = 0.04
# A talker's steps correlate with the rises by about 0.35; but listeners are summed too, and readings overlap.
# Higher gains are quicker and more often wrong.
SYLLABLE_GAIN, PHRASE_GAIN = 0.18, 0.08
MEMORY_S = 90
# How probable a lag must be to be acted on, and to be reported.
LIKELY, SURE = 0.7, 0.97
# The lag is weighed again after this many frames. More are cheaper and later.
EVERY_FRAMES = 4

_USUAL = np.exp(-((LAGS_S / USUAL_SD_S) ** 2) / 2)
_PRIOR = (1 - UNUSUAL_SHARE) * _USUAL / _USUAL.sum() + UNUSUAL_SHARE / len(LAGS_S)
_NEAR_LAGS = round(USUAL_SD_S / (LAGS_S[1] - LAGS_S[0]))


class PictureLag:
    def __init__(self) -> None:
        self._agreement = np.zeros(len(LAGS_S))
        self._waiting: list[LipReading] = []
        self.weights: Floats = _PRIOR
        """The probability of each of LAGS_S."""
        self.lag_s = 0.0
        """The best guess that is worth acting on."""
        self.measured_s: float | None = None
        """The lag, once the lips alone have made it plain."""

    def take(self, readings: Sequence[LipReading]) -> None:
        if readings:
            self._waiting += [each for each in readings if each.syllables is not None]
            if len({each.end_s for each in self._waiting}) >= EVERY_FRAMES:
                self._weigh()

    def _weigh(self) -> None:
        readings, self._waiting = self._waiting, []
        matches = np.array([(each.syllables, each.phrases) for each in readings])
        gains = np.outer([each.legibility for each in readings], (SYLLABLE_GAIN, PHRASE_GAIN))
        self._agreement *= math.exp(-sum(each.end_s - each.start_s for each in readings) / MEMORY_S)
        self._agreement += np.einsum("rk,rkl->l", gains, matches)
        unaided = np.exp(self._agreement - self._agreement.max())
        odds = _PRIOR * unaided
        self.weights = odds / odds.sum()
        best = int(odds.argmax())
        near = slice(max(best - _NEAR_LAGS, 0), best + _NEAR_LAGS + 1)
        share = float(self.weights[near].sum())
        self.lag_s = float(self.weights[near] @ LAGS_S[near]) / share if share > LIKELY else 0.0
        self.measured_s = self.lag_s if min(share, unaided[near].sum() / unaided.sum()) > SURE else None
