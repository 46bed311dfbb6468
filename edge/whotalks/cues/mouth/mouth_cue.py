"""A still mouth is not speaking.

A moving one may be chewing or laughing, so it must also follow the sound.
"""

import math
from collections.abc import Iterator

from whotalks.cues.cue import NO_WORK, Context, Cue, Work
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.lip_readings import LIPS_LEAD_S
from whotalks.cues.mouth.network_jobs import NetworkJobs
from whotalks.cues.observation import Observation
from whotalks.cues.posterior import Posterior
from whotalks.hearing.audio_front_end import AudioFeatures

TURNED_DEG = 45
"""The network costs fifty times the flow, and tells more only of a face that is turned this far."""
NETWORK_WORTH = 0.5
"""At most. The cues that know voices tell more for their cost, so the network gets what they leave."""
LULL_S = 3
"""With no direction, lips are read through a silence this long, since they open before the next voice."""
SUSPECTED_SPEECH = 0.12
"""After that, from this speech probability up."""
# Where the direction is sure, lips are only checked, at the start of a turn and after ever longer waits: for
# a moment, or for longer until they have proven the rig.
CHECK_S = 0.5
TEACH_S = 2
LONGER_EACH_TIME_S = 1
LONGEST_WAIT_S = 30
SILENCE_S = 60
"""While nothing at all is audible, lips are checked this often. Less finds a deaf rig sooner, for CPU."""


class MouthCue(Cue):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._network = NetworkJobs(context) if context.models.has("lips") else None
        self._audible_s, self._moved_s = 0.0, -math.inf
        self._check_s, self._checks, self._checked = -math.inf, 0, 0

    def weigh(self, observation: Observation) -> Iterator[Evidence]:
        t_s, lead_s = observation.audio.t_s, LIPS_LEAD_S - observation.picture_lag_s

        def evidence(
            term: str, kind: Kind, span_s: tuple[float, float], score: float, track: int, share: float
        ) -> Evidence:
            # Onto the sound's clock. Lips lead the sound, so the newest belong to the present block.
            shift_s = min(lead_s, t_s - span_s[1])
            return Evidence(term, kind, span_s[0] + shift_s, span_s[1] + shift_s, {track: score}, share)

        for each in observation.lips:
            span_s, of = (each.start_s, each.end_s), (each.track, each.legibility)
            if each.motion is not None:
                self._moved_s = t_s if each.motion > 0 else self._moved_s
                yield evidence("mouth.motion", Kind.MOTION, span_s, each.motion, *of)
            for term, by_lag in (("mouth.syllables", each.syllables), ("mouth.phrases", each.phrases)):
                if by_lag is not None and observation.lag_weights is not None:
                    yield evidence(
                        term, Kind.SYNCHRONY, span_s, float(by_lag.dot(observation.lag_weights)), *of
                    )
        for scored in self._network.take(observation) if self._network else ():
            # A face's first chunk has no past, and reads differently.
            term = "mouth.network" if scored.continued else "mouth.network_start"
            yield evidence(term, Kind.MOTION, scored.span_s, scored.log_odds, scored.track, 1)

    def plan(self, posterior: Posterior) -> Work:
        t_s = posterior.audio.t_s
        self._audible_s = t_s if posterior.audio.audible or posterior.audio.speaking else self._audible_s
        faces = [track.id for track in posterior.candidates.tracks if track.in_view]
        reading = self._checking(posterior) or self._needed(posterior)
        watched = self._network is not None and self._network.plan(t_s, self._for_network(posterior, faces))
        return Work(lips=frozenset(faces), every_frame=watched) if reading and faces else NO_WORK

    def _for_network(self, posterior: Posterior, faces: list[int]) -> dict[int, float]:
        """In profile the flow can be sure and wrong, so its doubt is no guide."""
        if not posterior.audio.speaking or posterior.audio.by_lips:
            return {}
        if not self._context.rationed:
            return dict.fromkeys(faces, 1)
        turned = (face for face in faces if abs(posterior.candidates.by_key[face].yaw_deg or 0) > TURNED_DEG)
        return dict.fromkeys(turned, NETWORK_WORTH) if posterior.contested and not posterior.settled else {}

    def _needed(self, posterior: Posterior) -> bool:
        """A frame costs the same however many mouths are read in it, so it is all or none."""
        audio = posterior.audio
        if audio.by_lips or not self._context.rationed:
            return True
        if posterior.directed:
            return posterior.contested
        return audio.pause_s < LULL_S or (audio.audible and audio.probability > SUSPECTED_SPEECH)

    def _checking_silence(self, audio: AudioFeatures) -> bool:
        """Microphones that only hiss sound like a quiet room. Only lips that keep talking tell them apart."""
        if audio.t_s - self._audible_s < SILENCE_S:
            return False
        into_s = (audio.t_s - self._audible_s) % SILENCE_S
        return into_s < TEACH_S or (into_s < SILENCE_S / 2 and audio.t_s - self._moved_s < TEACH_S)

    def _checking(self, posterior: Posterior) -> bool:
        """Starts a check when one is due. Lips that stay still in a check call the direction into doubt."""
        audio, since_s = posterior.audio, posterior.audio.t_s - self._check_s
        if not posterior.by_direction:
            return self._checking_silence(audio)
        if not audio.voiced:
            return since_s < CHECK_S
        wait_s = min(self._checks * LONGER_EACH_TIME_S, LONGEST_WAIT_S)
        # A proven rig can still be moved or rewired.
        new_turn_s = min(wait_s, TEACH_S) if posterior.rig_proven else wait_s
        if since_s > (new_turn_s if posterior.floor != self._checked else 3 * (wait_s + TEACH_S)):
            self._check_s, self._checks, self._checked = audio.t_s, self._checks + 1, posterior.floor
        brief = posterior.rig_proven and not posterior.lips_hidden
        return audio.t_s - self._check_s < (CHECK_S if brief else TEACH_S)
