"""The enrolled people, whose faces and voices are compared as enrolled, never as they have been since."""

import math
from collections.abc import Sequence

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.people.embeddings import centre
from whotalks.people.person import Person
from whotalks.people.prints import Kind, Prints, log_ratio, model
from whotalks.people.voices import enrolled_voice

SURE_LOG_ODDS = 3.0
"""Needed to give a name, or to join two people for good. Raising it makes both later and safer."""
KEPT_LOG_ODDS = 1.5
"""Needed to keep a name, or to change a published id. Raising it drops doubtful names sooner."""
HOARSE_LOG_ODDS = -1.0
"""The most that a voice says against a face. Lowering it lets a cold, or a neighbour's words, cost a name."""
USUAL_CAST, LEAST_CAST = 5, 2
"""A stranger is as likely as this many enrolled people together, and still as likely as the second number
when all the others are accounted for. Raising them delays names, and gives fewer to those who sound alike."""

# Enrolment's limits on the cosine of two enrolled faces. tests/trials/print_margins.py measures them.
SURELY_SAME_FACE = 0.7
SAME_FACE = 0.6
"""Lookalikes have come to 0.59."""
ANOTHER_FACE = 0.36
"""Below this, two clear faces are taken to be of different people. SFace's makers give this limit."""


def name_prior(enrolled: int, ruled_out: int = 0) -> float:
    """The log-odds that somebody is one given enrolled person, rather than a stranger."""
    return -math.log(max(max(enrolled, USUAL_CAST) - ruled_out, LEAST_CAST))


class Gallery:
    def __init__(self, people: Sequence[Person]) -> None:
        self.people = {each.id: each for each in people}
        self.faces = {each.id: centre(each.faceprints) for each in people if len(each.faceprints)}
        self.voices = {each.id: enrolled_voice(each.voiceprints) for each in people if len(each.voiceprints)}
        self._rows: dict[Kind, tuple[list[int], Floats]] = {
            "face": self._stacked(self.faces),
            "voice": self._stacked(self.voices),
        }

    def _stacked(self, known: dict[str, Floats]) -> tuple[list[int], Floats]:
        return [index for index, each in enumerate(self.people) if each in known], np.array([*known.values()])

    def log_odds(self, face: Prints, voice: Prints, ruled_out: int = 0) -> dict[str, float]:
        """For each enrolled person, that this face and voice are theirs rather than a stranger's."""
        by_face, by_voice = self._matches("face", face), self._matches("voice", voice)
        by_voice = np.where(by_face.any(axis=0), np.maximum(by_voice, HOARSE_LOG_ODDS), by_voice)
        odds = log_ratio(*(by_face + by_voice)) + name_prior(len(self.people), ruled_out)
        return dict(zip(self.people, odds.tolist(), strict=True))

    def _matches(self, kind: Kind, prints: Prints) -> Floats:
        matches, (indices, rows) = np.zeros((2, len(self.people))), self._rows[kind]
        if prints and indices:
            cosines, clarity = rows @ prints.direction, model(kind).clarity(prints)
            matches[:, indices] = model(kind).to_enrolment.log_ratios(cosines, clarity)
        return matches
