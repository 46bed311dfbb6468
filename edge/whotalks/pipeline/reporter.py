"""Turns each decision into the `speaker` and `utterance` messages and the turn events that are due."""

import math

from whotalks.base.messages import Message, Speaker
from whotalks.base.signals import Pose
from whotalks.cues.observation import Observation
from whotalks.cues.posterior import Posterior
from whotalks.fusion.fusion import Fusion
from whotalks.fusion.model import Step
from whotalks.fusion.speaker_message import compose
from whotalks.fusion.talk_over import TalkOver
from whotalks.fusion.turns import TurnTracker, Who
from whotalks.fusion.unseen_bearing_kernel import UnseenBearing, unseen_bearing
from whotalks.people.speech import Voice, VoiceScores
from whotalks.pipeline.history import History, Moment
from whotalks.pipeline.identifier import Identifier

QUIET_WITHIN_S = 0.5


class Reporter:
    def __init__(self, fusion: Fusion, identifier: Identifier, history: History) -> None:
        self._fusion, self._identifier, self._history = fusion, identifier, history
        self._turns = TurnTracker(history.describe)
        self.talk_over = TalkOver()
        self._t_s = 0.0
        self._scores: list[VoiceScores] = []
        self.speaker = Speaker(-math.inf)
        self.unseen: UnseenBearing | None = None
        """Where the voice is, while one out of sight holds the floor."""

    def take_voice_scores(self) -> list[VoiceScores]:
        scores, self._scores = self._scores, []
        return scores

    def report(
        self, observation: Observation, step: Step, posterior: Posterior, camera: Pose
    ) -> list[Message]:
        audio, candidates, floor = posterior.audio, posterior.candidates, posterior.floor
        track = floor if floor in candidates.by_key else None
        speaking = audio.speaking and not posterior.ignoring and (track is not None or not audio.by_lips)
        unseen = speaking and track is None
        if not unseen or audio.voiced:
            self.unseen = self._locate(observation, floor) if unseen else None
        unseen_deg = self.unseen.room_deg if self.unseen else None
        self._tell_registry(observation, posterior, track, unseen_deg, speaking)
        moment = Moment(
            audio.t_s, candidates, audio.speaking, self.talk_over.state, audio.by_lips, unseen, unseen_deg
        )
        self._history.add(moment, step)
        turns = self._turns.update(audio.t_s, audio.speaking, self._fusion.model.trellis.talk)
        step_s, self._t_s = audio.t_s - self._t_s, audio.t_s
        if speaking:
            self.speaker = self._compose(observation, posterior, track, camera)
        elif turns or self.speaker.speaking or audio.t_s + step_s - self.speaker.t > QUIET_WITHIN_S:
            self.speaker = Speaker(audio.t_s)
        else:
            return []
        return [self.speaker, *turns]

    def _tell_registry(
        self,
        observation: Observation,
        posterior: Posterior,
        track: int | None,
        unseen_deg: float | None,
        speaking: bool,
    ) -> None:
        voice = None
        if speaking:
            voice = Voice(
                track,
                room_bearing_deg=unseen_deg
                if track is None
                else posterior.candidates.by_key[track].room_bearing_deg,
                alone=not (posterior.mixed or posterior.audio.own_voice),
                probability=posterior.talking[posterior.floor],
                sure=posterior.singled_out,
            )
        for audio in observation.blocks:
            if scores := self._identifier.listen(audio, voice if audio.speaking else None):
                self._scores.append(scores)

    def _compose(
        self, observation: Observation, posterior: Posterior, track: int | None, camera: Pose
    ) -> Speaker:
        t_s = posterior.audio.t_s
        identity = self._identifier.of_voice(t_s) if track is None else self._identifier.of_track(track)
        person, name = (identity.person, identity.name) if identity else (None, None)
        who = self._history.describe(posterior.floor, t_s) or Who(track)
        who = who._replace(person=person, name=name, own_voice=self.talk_over.state)
        utterance, spoken_s = self._turns.open_turn(who)
        return compose(
            posterior,
            who=who,
            locate=lambda key: self.unseen if key == posterior.floor else self._locate(observation, key),
            rig=observation.rig,
            camera=camera,
            utterance=utterance,
            spoken_s=spoken_s,
            addressed=self._turns.addressed(who),
        )

    def _locate(self, observation: Observation, key: int) -> UnseenBearing | None:
        bearings = self._fusion.unseen_bearings(key)
        return bearings and unseen_bearing(*bearings, observation.rig, observation.microphone_pose.pan_deg)
