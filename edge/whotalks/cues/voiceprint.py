"""The voiceprint of the present voice against each candidate's."""

from whotalks.cues.cue import Cue
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.observation import SECOND_UNSEEN, UNSEEN, ZONE, Observation
from whotalks.people.speech import VoiceScores


class VoiceprintCue(Cue):
    def weigh(self, observation: Observation) -> list[Evidence]:
        tracks = tuple(observation.candidates.by_key)
        return [self._evidence(scores, tracks) for scores in observation.voice_scores]

    def _evidence(self, scores: VoiceScores, tracks: tuple[int, ...]) -> Evidence:
        """A track with no score, being ignored or just found, counts as much as someone out of sight."""

        def revised() -> Evidence:
            return self._evidence(self._context.score_voice(scores.voiceprint, scores.by_track), tracks)

        nameless = dict.fromkeys((UNSEEN, SECOND_UNSEEN, ZONE, *tracks), scores.unseen)
        by_key = {**nameless, **scores.by_track}
        return Evidence("voiceprint", Kind.VOICE, scores.start_s, scores.end_s, by_key, revised=revised)


CUE = VoiceprintCue
