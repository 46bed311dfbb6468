"""Who each track and each voice is. The pipeline reaches `people/` only through this."""

from collections.abc import Collection, Sequence

import numpy as np

from whotalks.base.budget import Budget
from whotalks.base.jobs import Jobs
from whotalks.base.messages import Event
from whotalks.base.signals import Frame
from whotalks.config.schema import Config
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.models.folder import Models
from whotalks.people.embeddings import Faceprints, Voiceprints, unit
from whotalks.people.person import NO_ROWS, Identity, Person
from whotalks.people.presence import Presence
from whotalks.people.profiles import Profile
from whotalks.people.registry import Registry
from whotalks.people.speech import Voice, Voiceprint, VoiceScores
from whotalks.people.voice_scores import voice_scores
from whotalks.people.voices import average_voice
from whotalks.pipeline.face_identifier import FaceIdentifier
from whotalks.pipeline.voice_identifier import VoiceIdentifier
from whotalks.seeing.vision_front_end import VisionResult

HISTORY_S = 45.0
"""Live, who was who is kept for at least this long."""
ENROLLING_VOICE_S, ENROLLED_ROWS = 2.0, 8
"""What memory must hold of a guest's voice for it to be enrolled, and the most rows that their face gets."""


class Identifier:
    def __init__(
        self,
        config: Config,
        models: Models,
        jobs: Jobs,
        budget: Budget,
        rng: np.random.Generator,
        whole_file: bool,
    ) -> None:
        """With `whole_file`, who was who is kept for all the input."""
        faceprints = Faceprints(models) if models.has("faceprint") else None
        printing = models.has("voiceprint") and "voiceprint" in config.fusion.cues
        self._registry, self._presence = Registry(rng), Presence()
        self._faces = faces = FaceIdentifier(self._registry, faceprints, jobs, budget)
        self._voices = VoiceIdentifier(
            self._registry,
            Voiceprints(models) if printing else None,
            jobs,
            budget,
            facing=lambda: faces.facing,
            learns=config.learning.voices,
        )
        self._whole_file, self._t_s, self._tidied_s = whole_file, 0.0, 0.0
        self._reported: tuple[int, int | None] | None = None

    @property
    def version(self) -> int:
        """Changes whenever any track's identity may have."""
        return self._registry.version

    def set_people(self, people: Sequence[Person]) -> None:
        before = {each.identity.person for each in self._registry.profiles}
        if self._registry.set_people(people):
            # An embedding that is on its way may be hers.
            self._faces.discard_before_s = self._voices.discard_before_s = self._t_s
            self._presence.dismiss(before - {each.identity.person for each in self._registry.profiles})

    def guest(self, person_id: str) -> Person | None:
        """What memory holds of a guest, to enrol them on purpose."""
        profile = next((each for each in self._registry.profiles if each.identity.person == person_id), None)
        # On average the faceprints must hold more signal than noise.
        if not profile or (face := profile.face).weight <= face.count:
            return None
        # As many rows as an enrolment has, so that it counts as much when it is added to one.
        faceprints, voice = np.tile(face.direction, (min(face.count, ENROLLED_ROWS), 1)), profile.voice
        voiceprints = NO_ROWS
        if voice.seconds >= ENROLLING_VOICE_S:
            voiceprints = unit(voice.mean + average_voice())[None]
        return Person(
            person_id, "", faceprints.astype(np.float32), voiceprints.astype(np.float32), NO_ROWS, NO_ROWS
        )

    def see(self, frame: Frame | None, result: VisionResult) -> None:
        """Call after each vision result; with no frame and an empty result when the camera is gone."""
        self._advance(result.t_s)
        self._faces.see(frame, result)
        self._reported = None

    def faces_wanted(self, t_s: float) -> frozenset[int]:
        """The tracks whose mesh is needed at the next frame."""
        return self._faces.wanted(t_s)

    def listen(self, audio: AudioFeatures, voice: Voice | None) -> VoiceScores | None:
        """Call for every block; `voice` is None in silence. Returns scores when a voiceprint has arrived."""
        self._advance(audio.t_s)
        return self._voices.listen(audio, voice)

    def scores(self, voiceprint: Voiceprint, tracks: Collection[int]) -> VoiceScores:
        """Scores a voiceprint again, with what is known now."""
        profiles = {
            track: self._profile(track, voiceprint.end_s)
            for track in tracks
            if track in self._faces.timelines
        }
        return voice_scores(self._registry, voiceprint, profiles)

    def of_track(self, track: int, t_s: float | None = None) -> Identity:
        """Who a track is, or was at `t_s`, as known now."""
        return self._profile(track, t_s).identity

    def of_voice(self, t_s: float) -> Identity | None:
        """Who the unseen voice at `t_s` was, as known now."""
        return self._voices.identity(t_s)

    def held_back(self, track: int, told: bool) -> bool:
        """A track is not listed while it is vacated, nor before a first faceprint that may change its id."""
        return self._faces.vacated(track) or (not told and self._faces.awaited(track))

    def events(self, t_s: float, speaking_track: int | None) -> list[Event]:
        """Who has been identified, has left or has arrived since the last call."""
        if self._reported == (self.version, speaking_track) and t_s < self._presence.due_s:
            return []
        self._reported, events = (self.version, speaking_track), []
        for was, identity, track in self._registry.take_identified():
            self._presence.replace(was, identity)
            events.append(Event(t_s, "person_identified", track, identity.person, identity.name, was=was))
        for track, trace in self._registry.tracks.items():
            trace.shown = track == speaking_track or not self.held_back(track, told=False)
            trace.profile.published |= trace.shown
        return events + self._presence.update(t_s, self._faces.in_view())

    def finish(self) -> None:
        """The input has ended, though it may resume. With `whole_file`, settles who was who in it."""
        self._voices.restart()
        self._presence.dismiss()
        if self._whole_file:
            self._voices.finish()

    def _profile(self, track: int, t_s: float | None) -> Profile:
        timeline = self._faces.timelines[track]
        return timeline.traces[-1 if t_s is None else timeline.index_at(t_s)].profile

    def _advance(self, t_s: float) -> None:
        if t_s > self._t_s:
            self._t_s = t_s
        if t_s - self._tidied_s > HISTORY_S:
            before_s, self._tidied_s = self._tidied_s, t_s
            self._registry.drop_scraps(before_s)
            if not self._whole_file:
                self._registry.drop_before(before_s)
                self._faces.drop_before(before_s)
                self._voices.timeline.drop_before(before_s)
