"""Two faces that move alike are one person, and the fainter is a reflection in glass or a mirror."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.seeing.lip_flow import LipStep
from whotalks.seeing.track import Track

# How many frames in which both mouths were read are compared. Raising it decides later, and more surely.
SAMPLES = 36
# The correlation of the mouths' movements that makes a reflection. Raising it misses faint ones; lowering it
# hides one of two who chant.
ALIKE = 0.65
# A mouth that moves less between frames than this may show only the picture's grain.
LEAST_MOVEMENT_HEADS = 0.02


class Reflections:
    def __init__(self) -> None:
        self._steps: dict[tuple[Track, Track], deque[tuple[float, float]]] = {}
        self.originals: dict[Track, Track] = {}
        """For each reflection, the person that it shows."""

    @property
    def original_ids(self) -> dict[int, int]:
        return {copy.id: real.id for copy, real in self.originals.items()}

    def update(self, tracks: Sequence[Track], steps: Mapping[Track, LipStep]) -> None:
        """`steps` are of those `tracks` whose lips were read in this frame, in the same order."""
        self.originals = {
            copy: real for copy, real in self.originals.items() if copy in tracks and real in tracks
        }
        if len(steps) < 2:
            return
        self._steps = {
            pair: kept for pair, kept in self._steps.items() if all(each in tracks for each in pair)
        }
        for one, other in combinations(steps, 2):
            series = self._steps.setdefault((one, other), deque())
            series.append((steps[one].opened_heads, steps[other].opened_heads))
            if len(series) >= SAMPLES:
                self._judge(one, other, np.array(series))
                for _ in range(SAMPLES // 2):
                    series.popleft()

    def _judge(self, one: Track, other: Track, steps: Floats) -> None:
        if steps.std(axis=0).max() < LEAST_MOVEMENT_HEADS:
            return
        roots = np.sign(steps) * np.sqrt(np.abs(steps))  # So that one large step does not decide.
        copy, real = sorted((one, other), key=_prominence)
        if roots.prod(axis=1).mean() > ALIKE * np.sqrt(np.abs(steps).mean(axis=0).prod()):
            if self.originals.get(real) is not copy:
                self.originals[copy] = real
        else:
            self.originals = {a: b for a, b in self.originals.items() if {a, b} != {one, other}}


def _prominence(track: Track) -> float:
    """A reflection is farther off than its person, and has less contrast."""
    return track.head.width * float(track.appearance.template.patch.std())
