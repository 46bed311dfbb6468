"""Upper-body motion of people whose lips cannot be read. The sound's direction teaches it on site."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

from whotalks.cues.body.body_trainer import BodyTrainer
from whotalks.cues.cue import NO_WORK, Context, Cue, Work
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.observation import LabelledSegment, Observation
from whotalks.cues.online_training import OnlineTraining
from whotalks.cues.posterior import SURE, Posterior, doubt
from whotalks.people.person import Enrolled
from whotalks.seeing.track import Tracked
from whotalks.seeing.vision_front_end import VisionResult

VECTOR_S = 0.4
SPELL_S = 3
"""A trajectory takes over a second, so bodies are read in spells this long."""
EXAMPLE_WORTH = 0.2
"""What a spell is worth to learn from. Each is followed by a longer wait, up to LONGEST_WAIT_S."""
LONGEST_WAIT_S = 60
MOST_BODIES, LEGIBLE_HEAD_PX = 6, 30


class BodyCue(Cue):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._covered: set[int] = set()
        self._until_s = -math.inf
        self.reset(Enrolled(), forget=True)

    def reset(self, enrolled: Enrolled, forget: bool) -> None:
        if forget:
            self._trainer = BodyTrainer(self._context.fresh_rng())
            self._training = OnlineTraining(self._context, self._trainer)
            self._recent: deque[VisionResult] = deque(maxlen=8)
            self._wait_s = 0

    def weigh(self, observation: Observation) -> Iterator[Evidence]:
        for result in observation.results:
            if result.motions:
                self._recent.append(result)
            if result.motions and (classifier := self._training.model):
                scores = {track: classifier.log_odds(vector) for track, vector in result.motions.items()}
                yield Evidence("body", Kind.MOTION, result.t_s - VECTOR_S, result.t_s, scores)

    def learn(self, segment: LabelledSegment) -> None:
        # The classifier sees the lips too, so they may not teach it.
        if not (segment.by_direction and self._context.config.learning.body):
            return
        for result in self._recent:
            for track, vector in (
                result.motions.items() if segment.start_s < result.t_s <= segment.end_s else ()
            ):
                self._training.add(
                    partial(self._trainer.observe, segment.turn, track, vector, track == segment.track)
                )

    def plan(self, posterior: Posterior) -> Work:
        t_s = posterior.audio.t_s
        self._training.advance(posterior)
        if not posterior.audio.speaking:
            return NO_WORK
        self._note_covered(posterior)
        tracks = [track for track in posterior.candidates.tracks if track.in_view and self._needed(track)]
        if not tracks:
            return NO_WORK
        if t_s > self._until_s:
            self._begin_spell(posterior)
        nearest = sorted(tracks, key=lambda track: track.distance_m)[:MOST_BODIES]
        return Work(bodies=frozenset(track.id for track in nearest)) if t_s <= self._until_s else NO_WORK

    def _begin_spell(self, posterior: Posterior) -> None:
        """Where the direction leaves doubt, the answer is worth more than another example."""
        t_s, context = posterior.audio.t_s, self._context
        if not posterior.settled:
            worth = doubt(posterior.talking[posterior.floor]) / 2 * bool(self._training.model)
        else:
            worth = EXAMPLE_WORTH * context.config.learning.body * (t_s > self._until_s + self._wait_s)
        if context.budget.grants(0, worth) or not context.rationed:
            self._until_s = t_s + SPELL_S
            self._wait_s = min(self._wait_s + posterior.settled, LONGEST_WAIT_S)

    def _note_covered(self, posterior: Posterior) -> None:
        """Face Mesh fits a masked face too, so a mask shows only as still lips on someone who talks."""
        if posterior.lips_hidden:
            self._covered = (self._covered & posterior.talking.keys()) | {posterior.floor}
        elif posterior.by_lips.get(posterior.floor, 0) > SURE:
            self._covered.discard(posterior.floor)

    def _needed(self, track: Tracked) -> bool:
        legible = track.mouth and track.head.width >= LEGIBLE_HEAD_PX and track.id not in self._covered
        return not (legible and self._context.rationed)
