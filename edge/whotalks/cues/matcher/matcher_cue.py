"""Half a second of voice against each face, for the people whom the matcher has learned."""

from collections import Counter, deque
from collections.abc import Iterator
from functools import partial

from whotalks.base.arrays import Floats
from whotalks.cues.cue import NO_WORK, Context, Cue, Work
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.matcher.matcher_trainer import MatcherTrainer
from whotalks.cues.observation import SECOND_UNSEEN, UNSEEN, ZONE, Candidates, LabelledSegment, Observation
from whotalks.cues.online_training import STEP_WORTH, OnlineTraining
from whotalks.cues.posterior import Posterior, doubt
from whotalks.hearing.voice_windows import VoiceCodes
from whotalks.people.person import Enrolled
from whotalks.people.voice_scores import unlearned_log_ratio

CODES_PER_S = 5
"""While it is in doubt who talks. To learn from a settled turn, LEARNED_PER_S are enough."""
LEARNED_PER_S = 2
CODE_MS = 0.5
LEAST_DOUBT = 0.3
ENOUGH_EXAMPLES = 16
"""Of one person in one visit. More follows their voice's moods better, for CPU."""


class MatcherCue(Cue):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._face_maps: dict[int, Floats] = {}
        self._enrolled, self._codes, self._codes_per_s = Enrolled(), VoiceCodes(), 0
        self.reset(self._enrolled, forget=True)

    def reset(self, enrolled: Enrolled, forget: bool) -> None:
        if forget or enrolled.matcher_weights != self._enrolled.matcher_weights:
            self._trainer = MatcherTrainer(enrolled, self._context.fresh_rng())
            self._training = OnlineTraining(self._context, self._trainer)
            self._recent: deque[tuple[float, Floats]] = deque(maxlen=2 * CODES_PER_S)
            self._examples: Counter[int] = Counter()
        self._enrolled = enrolled

    def weigh(self, observation: Observation) -> Iterator[Evidence]:
        for result in observation.results:
            for track, mesh in result.meshes.items():
                self._face_maps[track] = mesh.face_map
        for audio in observation.blocks if self._codes_per_s else ():
            if (code := self._codes.update(audio, self._codes_per_s)) is not None:
                self._context.budget.spend(CODE_MS)
                self._recent.append((audio.t_s, code))
                if scores := self._scores(code, observation.candidates):
                    yield Evidence(
                        "matcher", Kind.VOICE, audio.t_s - 2 / CODES_PER_S, audio.t_s, scores, share=0.5
                    )

    def _scores(self, code: Floats, candidates: Candidates) -> dict[int, float]:
        matcher = self._training.model
        known = {
            track: matcher.log_odds(code, self._face_maps[track])
            for track, identity in candidates.identities.items()
            if matcher and track in self._face_maps and identity.person in matcher.knows
        }
        if not known:
            return {}
        unknown = unlearned_log_ratio(max(known.values()))
        return dict.fromkeys((UNSEEN, SECOND_UNSEEN, ZONE, *candidates.by_key), unknown) | known

    def learn(self, segment: LabelledSegment) -> None:
        face_map = self._face_maps.get(segment.track)
        if face_map is None or not self._context.config.learning.matcher:
            return
        for t_s, code in self._recent:
            if segment.start_s < t_s <= segment.end_s:
                self._examples[segment.track] += 1
                self._training.add(
                    partial(self._trainer.observe, segment.person, segment.turn, code, face_map)
                )

    def plan(self, posterior: Posterior) -> Work:
        self._training.advance(posterior)
        for track in self._face_maps.keys() - posterior.candidates.identities.keys():
            del self._face_maps[track], self._examples[track]
        before, self._codes_per_s = self._codes_per_s, self._worthwhile_per_s(posterior)
        if self._codes_per_s and not before:
            self._codes.restart()
        return NO_WORK

    def _worthwhile_per_s(self, posterior: Posterior) -> int:
        context, floor = self._context, posterior.floor
        if not self._face_maps:
            return 0
        unsure = doubt(posterior.talking[floor])
        useful = (
            self._training.model
            and not posterior.settled
            and unsure > max(LEAST_DOUBT, context.budget.least_worth)
        )
        if useful or not context.rationed:
            return CODES_PER_S
        learns = context.config.learning.matcher and self._examples[floor] < ENOUGH_EXAMPLES
        return LEARNED_PER_S * (learns and floor in self._face_maps and context.budget.grants(0, STEP_WORTH))
