"""What was known at each decision, so that hindsight can ask who and where a candidate was."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from whotalks.cues.observation import Candidates
from whotalks.fusion.addressee import look_evidence
from whotalks.fusion.model import FOUND_LATE_S, LONGEST_STEP_S, Step
from whotalks.fusion.talk_over import OwnVoiceState
from whotalks.fusion.turns import Who
from whotalks.pipeline.identifier import Identifier

KEPT = 256
"""Live, at least this many decisions: about eight seconds."""


@dataclass(slots=True)
class Moment:
    t_s: float
    candidates: Candidates
    speaking: bool
    own_voice: OwnVoiceState
    by_lips: bool
    unseen: bool
    """Whether a voice out of sight held the floor."""
    unseen_deg: float | None


class History:
    def __init__(self, identifier: Identifier, whole_file: bool) -> None:
        self._identifier, self._whole_file = identifier, whole_file
        self.moments: list[Moment] = []
        self.steps: list[Step] = []
        """One for each moment, for a whole file only. Live, they would keep a forgotten voice."""
        self._times_s: list[float] = []

    def add(self, moment: Moment, step: Step) -> None:
        if self._whole_file:
            self.steps.append(step)
        self.moments.append(moment)
        self._times_s.append(moment.t_s)
        if len(self.moments) > 2 * KEPT and not self._whole_file:
            del self.moments[:KEPT], self._times_s[:KEPT]

    def describe(self, key: int, t_s: float) -> Who | None:
        """None for someone who is ignored."""
        then = next(self._from(t_s))
        if key in then.candidates.ignored:
            return None
        if key < 0:
            return None if then.by_lips else self._unseen(t_s, then)
        for moment in self._from(t_s):  # A face may have been found a moment after it began to talk.
            if key in moment.candidates.identities:
                return self._seen(key, max(t_s, moment.t_s), moment.candidates, then.own_voice)
        return None

    def _seen(self, key: int, t_s: float, candidates: Candidates, own_voice: OwnVoiceState) -> Who:
        track, identity = candidates.by_key[key], self._identifier.of_track(key, t_s)
        return Who(
            key,
            identity.person,
            identity.name,
            room_bearing_deg=track.room_bearing_deg,
            room_elevation_deg=track.room_elevation_deg,
            distance_m=track.distance_m,
            facing_deg=track.facing_deg,
            look_evidence=look_evidence(track, candidates.tracks),
            company=len(candidates.tracks) > 1,
            own_voice=own_voice,
        )

    def _unseen(self, t_s: float, then: Moment) -> Who:
        """The registry knows only of a voice that took the floor, which it may have done a moment later."""
        who = Who(None, company=bool(then.candidates.tracks), own_voice=then.own_voice)
        if moment := next((each for each in self._from(t_s) if each.unseen), None):
            identity = self._identifier.of_voice(t_s if moment is then else moment.t_s)
            person, name = (identity.person, identity.name) if identity else (None, None)
            return who._replace(person=person, name=name, room_bearing_deg=moment.unseen_deg)
        return who

    def _from(self, t_s: float) -> Iterator[Moment]:
        first = min(bisect.bisect_left(self._times_s, t_s), len(self.moments) - 1)
        until = bisect.bisect_right(self._times_s, t_s + FOUND_LATE_S + LONGEST_STEP_S, first + 1)
        return map(self.moments.__getitem__, range(first, until))
