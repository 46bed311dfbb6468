"""What is believed about the microphones: the competing explanations that calibration hands to the cues."""

from dataclasses import dataclass

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.hearing.array_geometry import HEADINGS, ArrayGeometry

# Echo shifts the delay of a voice by about this much, always the same way for one seat.
ECHO_S, ECHO_SHARE = 3e-6, 0.035
SAME_SEAT = 0.04
"""A distance between unit vectors: a little over 2°."""
# The share of a seat's shift that its own voices reveal. Higher is sharper there, and less forgiving.
SEAT_GAIN = 0.7


@dataclass(frozen=True, eq=False)
class Explanations:
    """Each is a Gaussian over the array's slopes and skews, and a guess at which face each place is."""

    probabilities: Floats
    means_s: Floats
    """(explanations, microphones after the first, 3): the slopes, and then the skew."""
    covariances_s2: Floats
    """(explanations, 3, 3), the same for every microphone."""
    spans_s: Floats
    seats: Floats
    """(explanations, places, 2): the heading of each place's face, or far away for a voice with none."""
    shifts_s: Floats
    """(explanations, places, microphones after the first): how much later than expected each one is."""

    def geometry(self, index: int) -> ArrayGeometry:
        return ArrayGeometry(self.means_s[index, :, :2], self.means_s[index, :, 2])

    def predict(self, headings: Floats) -> tuple[Floats, Floats]:
        """For each explanation and face, the delays of that face's voice, and their standard deviation."""
        design = np.column_stack([headings, np.ones(len(headings))])
        seated = np.exp(-np.square(headings[:, None] - self.seats[:, None]).sum(axis=-1) / SAME_SEAT**2 / 2)
        seated /= np.maximum(seated.sum(axis=-1, keepdims=True), 1)
        delays_s = design @ self.means_s.swapaxes(1, 2) + SEAT_GAIN * seated @ self.shifts_s
        variances_s2 = ((design @ self.covariances_s2) * design).sum(axis=-1)
        variances_s2 += (ECHO_S + ECHO_SHARE * self.spans_s[:, None]) ** 2
        return delays_s, np.sqrt(variances_s2 * (1 - SEAT_GAIN * seated.sum(axis=-1)))


@dataclass(frozen=True, eq=False)
class RigEstimate:
    explanations: Explanations
    geometry: ArrayGeometry
    """The angular spectrum is drawn with this one: the likeliest, or while none is known, a wide stand-in."""
    trust: float
    """That `geometry` is right, so that a bearing from the sound alone means something."""
    proven: bool
    """Whether talking faces have borne it out."""

    @property
    def gives_bearings(self) -> bool:
        """Whether `geometry` is likelier right than wrong."""
        return self.trust > 0.5

    def within_reach(self) -> Floats:
        """For each bearing, that the array is wide enough for its delay. A stand-in is wider than most."""
        delays_s, explanations = np.abs(self.geometry.slopes_s @ HEADINGS).max(axis=0), self.explanations
        shares = np.minimum(explanations.spans_s[:, None] / (delays_s + ECHO_S), 1)
        return np.asarray(explanations.probabilities @ shares**4)  # A soft edge, since a span is a guess.
