"""Faceprints and voiceprints as evidence: they add up, and two sums compare by a log-likelihood ratio.

models/people/fit.py fits likeness.json, which holds everything here that is not declared below.
"""

import json
import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import Frame
from whotalks.people.embeddings import Faceprints, unit
from whotalks.people.voices import average_voice
from whotalks.seeing.crop import halved
from whotalks.seeing.mesh import Mesh

LIKENESS = Path(__file__).with_name("likeness.json")

LOOKALIKE_SHARE = 0.05
"""Of strangers, those whose face and voice are much like a given person's. Raising it names people later."""
RESEMBLANCE = {"face": 0.4, "voice": 0.6}
"""How alike those are, from 0 for a stranger to 1 for the person. Raising it gives fewer names."""
ANOTHER_DAY = 0.85
"""The likeness to an enrolment, against that in one sitting. Raising it misses people who have changed."""
TURNED_POWER = 4
"""A faceprint's weight falls with this power of the cosine of its yaw. Raising it believes profiles less."""

Kind = Literal["face", "voice"]
Number = TypeVar("Number", float, Floats)


@dataclass(frozen=True, eq=False)
class Prints:
    """A weighted sum of embeddings. A weight is a ratio of signal to noise."""

    total: Floats
    weight: float
    count: int = 1
    seconds: float = 0.0

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, other: "Prints") -> "Prints":
        return self._plus(other, 1)

    def __sub__(self, other: "Prints") -> "Prints":
        return self._plus(other, -1)

    def _plus(self, other: "Prints", sign: int) -> "Prints":
        if not (count := self.count + sign * other.count):
            return NO_PRINTS
        total, weight = self.total + sign * other.total, self.weight + sign * other.weight
        return Prints(total, weight, count, self.seconds + sign * other.seconds) if other else self

    @cached_property
    def mean(self) -> Floats:
        return self.total / self.weight

    @cached_property
    def agreement(self) -> float:
        """The length of the mean, which is 1 for unit embeddings that are all the same."""
        return float(np.linalg.norm(self.mean))

    @cached_property
    def direction(self) -> Floats:
        return unit(self.total)


NO_PRINTS = Prints(np.zeros(1), 0.0, 0)


class Match(NamedTuple):
    """Log-likelihood ratios of one person against two."""

    against_stranger: float = 0.0
    against_lookalike: float = 0.0

    @property
    def log_ratio(self) -> float:
        return float(log_ratio(*self)) if self != NO_MATCH else 0.0


NO_MATCH = Match()


def log_ratio(against_stranger: Number, against_lookalike: Number) -> Floats:
    """Against anyone else. Relatives are alike in face and voice at once, so both are summed before this."""
    stranger, lookalike = math.log(1 - LOOKALIKE_SHARE), math.log(LOOKALIKE_SHARE)
    ratio: Floats = -np.logaddexp(stranger - against_stranger, lookalike - against_lookalike)
    return ratio


@dataclass(frozen=True)
class Likeness:
    """The cosine between noiseless embeddings is Gaussian, about one of these means."""

    own: float
    stranger: float
    spread: float
    resemblance: float
    lookalikes_fade: bool
    """Noise makes similar voices less alike, whereas blur hides just what tells similar faces apart."""

    def log_ratios(self, cosine: Number, clarity: float) -> tuple[Number, Number]:
        """The fields of a `Match`."""
        own, stranger = self.own * clarity, self.stranger * clarity
        lookalike = self.stranger + self.resemblance * (self.own - self.stranger)
        lookalike = lookalike * clarity if self.lookalikes_fade else min(lookalike, own)
        return self._ratio(cosine, own, stranger), self._ratio(cosine, own, lookalike)

    def _ratio(self, cosine: Number, own: float, other: float) -> Number:
        return (own - other) * (cosine - (own + other) / 2) / self.spread**2


class Model:
    """For faces, or for voices.

    The noise of a voiceprint is the words, which average out. That of a faceprint is largely the light and
    the view, which stay: so more faceprints make a face clearer only as far as they differ from each other.
    """

    def __init__(self, kind: Kind, fitted: dict[str, list[float]]) -> None:
        self._slopes, self._is_voice = fitted["log_weight"], kind == "voice"
        own, stranger, spread = fitted["to_enrolment"]
        own *= ANOTHER_DAY
        self.to_enrolment = Likeness(own, stranger, spread, RESEMBLANCE[kind], self._is_voice)
        own, stranger, spread = fitted["in_room"]
        self.in_room = Likeness(own, stranger, spread, RESEMBLANCE[kind], self._is_voice)

    def weight(self, features: tuple[float, ...]) -> float:
        return math.exp(sum(slope * each for slope, each in zip(self._slopes, features, strict=True)))

    def clarity(self, prints: Prints) -> float:
        """The cosine to expect with the noiseless embedding."""
        if self._is_voice or not prints:
            return math.sqrt(prints.weight / (1 + prints.weight))
        return min(math.sqrt(prints.weight / (prints.count + prints.weight)) / prints.agreement, 1)

    def compare(self, prints: Prints, known: Prints, enrolled: Floats | None = None) -> Match:
        """With what is `known` from this room, and as far as that is unclear, with an enrolment."""
        if not prints or (not known and enrolled is None):
            return NO_MATCH
        clarity, known_clarity, match = self.clarity(prints), self.clarity(known), NO_MATCH
        if known:
            cosine = float(prints.direction @ known.direction)
            match = Match(*self.in_room.log_ratios(cosine, clarity * known_clarity))
        if enrolled is None:
            return match
        others = self._to_enrolled(prints, enrolled)
        # A face that changes slowly would drag what is known along with it, but cannot drag an enrolment.
        if known and not self._is_voice and others[0] < 0 < min(self._to_enrolled(known, enrolled)):
            return others
        share = known_clarity**2
        return Match(*(share * here + (1 - share) * other for here, other in zip(match, others, strict=True)))

    def _to_enrolled(self, prints: Prints, enrolled: Floats) -> Match:
        return Match(*self.to_enrolment.log_ratios(float(prints.direction @ enrolled), self.clarity(prints)))


@cache
def model(kind: Kind) -> Model:
    return Model(kind, json.loads(LIKENESS.read_text())[kind])


def face_features(length: float, width_px: float, cut_off: bool) -> tuple[float, ...]:
    """What a faceprint's weight follows. SFace's output is shorter for a covered or blurred face."""
    return 1, math.log(length / 12), math.log(min(width_px / 60, 1)), cut_off


def voice_features(seconds: float) -> tuple[float, ...]:
    return 1, math.log(seconds)


def faceprint(unscaled: Floats, width_px: float, yaw_deg: float = 0.0, cut_off: bool = False) -> Prints:
    length = float(np.linalg.norm(unscaled))
    weight = model("face").weight(face_features(length, width_px, cut_off)) * frontality(yaw_deg)
    return Prints(unscaled.astype(np.float64) * (weight / length), weight)


def faceprint_of(faceprints: Faceprints, frame: Frame, mesh: Mesh) -> Prints:
    return faceprint(faceprints.unscaled(frame, mesh), mesh.width_px, mesh.yaw_deg, halved(frame, mesh.head))


def frontality(yaw_deg: float) -> float:
    return math.cos(math.radians(yaw_deg)) ** TURNED_POWER


def voiceprint(embedding: Floats, seconds: float) -> Prints:
    weight = model("voice").weight(voice_features(seconds))
    return Prints((embedding - average_voice()).astype(np.float64) * weight, weight, 1, seconds)
