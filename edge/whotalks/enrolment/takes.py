"""What one file, or one live sitting, offers to an enrolment: who is in it, and how their mouths move."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from whotalks.base.errors import UserError
from whotalks.base.signals import Box, Frame, Sound
from whotalks.enrolment.portraits import MIN_WIDTH_PX, Portrait, Portraits
from whotalks.enrolment.speaking import Mouth
from whotalks.people.embeddings import Faceprints
from whotalks.people.gallery import SURE_LOG_ODDS
from whotalks.people.prints import NO_PRINTS, Prints, faceprint_of, model
from whotalks.seeing.detectors import LEAST_SCORE

LIVE = "the live input"
MAX_TAKE_S = 60
MAX_YAW_DEG = 50
SEARCH_EVERY_S, MOUTH_EVERY_S = 0.6, 0.03
PASSING_SHARE = 0.25
"""Someone who is in view for less than this share of the main person's time only passes through."""


@dataclass(eq=False)
class Sighting:
    """A face that a search found, and its mouth until the next search."""

    t_s: float
    across: float
    """Its place, from 0 at the picture's left edge to 1 at the right."""
    portrait: Portrait
    face: Prints
    mouths: list[Mouth] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        mesh = self.portrait.mesh
        return mesh.width_px >= MIN_WIDTH_PX and abs(mesh.yaw_deg) <= MAX_YAW_DEG


class Take:
    def __init__(self, label: str, portraits: Portraits, faceprints: Faceprints) -> None:
        self.label = label
        self.sounds: list[Sound] = []
        self.is_full = self.has_picture = False
        self._portraits, self._faceprints = portraits, faceprints
        self._sightings: list[Sighting] = []
        self._followed: dict[Sighting, tuple[Box, float]] = {}
        self._start_s: float | None = None
        self._searches_s: list[float] = []
        self._next_mouth_s = 0.0

    def add(self, signal: Sound | Frame) -> None:
        if self._start_s is None:
            self._start_s = signal.t_s
        age_s = signal.t_s - self._start_s
        if age_s > MAX_TAKE_S:
            self.is_full = True
        elif isinstance(signal, Sound):
            self.sounds.append(signal)
        elif age_s >= self._next_mouth_s:
            self.has_picture, self._next_mouth_s = True, age_s + MOUTH_EVERY_S
            # Searches thin out, so that a long video costs little more than a short one.
            wait_s = max(SEARCH_EVERY_S, age_s / (4 if self._followed else 12))
            if not self._searches_s or signal.t_s - self._searches_s[-1] >= wait_s:
                self._search(signal)
            self._follow(signal)

    def _search(self, frame: Frame) -> None:
        self._followed = {}
        self._searches_s.append(frame.t_s)
        for portrait in self._portraits.foreground(frame):
            face = faceprint_of(self._faceprints, portrait.frame, portrait.mesh)
            self._sightings.append(
                sighting := Sighting(frame.t_s, portrait.head.centre[0] / frame.size[0], portrait, face)
            )
            self._followed[sighting] = portrait.head, portrait.mesh.roll_rad

    def _follow(self, frame: Frame) -> None:
        meshes = {each: self._portraits.mesh.read(frame, *place) for each, place in self._followed.items()}
        meshes = {each: mesh for each, mesh in meshes.items() if mesh.presence >= LEAST_SCORE}
        self._followed = {each: (mesh.head, mesh.roll_rad) for each, mesh in meshes.items()}
        for sighting, mesh in meshes.items():
            sighting.mouths.append(Mouth.of(frame, mesh))

    def person(self, face: int | None) -> list[Sighting]:
        """The only person in the picture, or of several the one at this place from the left."""
        people = self._people()
        if not people:
            raise UserError(f"{self.label} shows no face. A face must be upright, lit and uncovered")
        if len(people) > 1 and not 1 <= (face or 0) <= len(people):
            places = ", ".join(f"{n} is {_across(each):.0%} across" for n, each in enumerate(people, 1))
            choice = f"choose one with --face, counting from the left: {places}"
            raise UserError(
                f"{self.label} shows several faces; {choice if self.label != LIVE else 'be alone in view'}"
            )
        chosen = people[(face or 1) - 1 if len(people) > 1 else 0]
        if any(each.usable for each in chosen):
            return chosen
        if any(each.portrait.mesh.width_px >= MIN_WIDTH_PX for each in chosen):
            raise UserError(f"{self.label} shows the face only from the side. It must look toward the camera")
        raise UserError(f"{self.label} shows a face under {MIN_WIDTH_PX} pixels wide. Come closer")

    def mouths(self, person: list[Sighting]) -> list[Mouth]:
        """Not from just before a search that found only other people: a cut may have come unnoticed."""
        others_s = {each.t_s for each in self._sightings} - {each.t_s for each in person}
        next_s = dict(itertools.pairwise(self._searches_s))
        return [mouth for each in person if next_s.get(each.t_s) not in others_s for mouth in each.mouths]

    def _people(self) -> list[list[Sighting]]:
        """Agglomerative clustering of the sightings, from left to right."""
        people = [[sighting] for sighting in self._sightings]
        odds = {
            pair: _same_log_odds(*(people[i] for i in pair))
            for pair in itertools.combinations(range(len(people)), 2)
        }
        while odds and odds[best := max(odds, key=odds.__getitem__)] > 0:
            kept, joined = best
            people[kept], people[joined] = people[kept] + people[joined], []
            odds = {
                pair: _same_log_odds(*(people[i] for i in pair)) if kept in pair else each
                for pair, each in odds.items()
                if joined not in pair
            }
        times_s = [sighting.t_s for sighting in self._sightings]
        # A profile often fails to match its own full face, so alone in the picture it is nobody else.
        distinct = [
            person for person in people if any(each.usable or times_s.count(each.t_s) > 1 for each in person)
        ] or [self._sightings] * bool(times_s)
        least = PASSING_SHARE * max(map(len, distinct), default=0)
        return sorted(
            (sorted(person, key=lambda each: each.t_s) for person in distinct if len(person) > least),
            key=_across,
        )


def _across(person: list[Sighting]) -> float:
    return float(np.median([sighting.across for sighting in person]))


def _same_log_odds(*people: list[Sighting]) -> float:
    one, other = ({sighting.t_s for sighting in person} for person in people)
    first, second = (sum((sighting.face for sighting in person), NO_PRINTS) for person in people)
    return -1.0 if one & other else model("face").compare(first, second).log_ratio - SURE_LOG_ODDS
