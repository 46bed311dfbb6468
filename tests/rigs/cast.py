"""The real registry, on made-up faces and voices. A seed is a person."""

from types import SimpleNamespace
from unittest import mock

import numpy as np

from rigs.people import core_of, made_up, scattered, tracked
from whotalks.base.budget import Budget
from whotalks.base.jobs import DelayedJobs
from whotalks.base.signals import Box
from whotalks.config.schema import Config
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.people.embeddings import unit
from whotalks.people.speech import Voice
from whotalks.people.voices import average_voice
from whotalks.pipeline import identifier
from whotalks.seeing.vision_front_end import VisionResult

ANA, BO, CY, DI = (made_up(name, seed) for seed, name in enumerate(("Ana", "Bo", "Cy", "Di"), 1))
STEP_S, STEP_SAMPLES = 0.04, 640
CLEAR_LENGTH = 13


def face(seed, likeness=1.0):
    return scattered(core_of(seed, "faceprints"), 1, likeness, np.random.default_rng(7))[0]


def voice(seed, likeness=1.0):
    return scattered(core_of(seed, "voiceprints"), 1, likeness, np.random.default_rng(7))[0]


class Room:
    """`faces` are by track, and None is a turned back. They stay until they are changed."""

    def __init__(self, people=(ANA, BO), whole_file=False, missing=()):
        self._rng, self._jobs, self._budget = np.random.default_rng(1), DelayedJobs(), Budget()
        models = SimpleNamespace(has=lambda role: role not in missing)
        with mock.patch.multiple(identifier, Faceprints=lambda _: self, Voiceprints=lambda _: self):
            self.identifier = identifier.Identifier(
                Config(), models, self._jobs, self._budget, np.random.default_rng(0), whole_file
            )
        self.identifier.set_people(people)
        self.t_s, self.faceprints, self.embedded_s = 0.0, 0, 0.0
        self.faces, self.places, self.clothes, self.still = {}, {}, {}, set()
        self.untried, self.missing, self.originals = set(), set(), {}
        self.mesh = {"width_px": 80, "yaw_deg": 0, "length": CLEAR_LENGTH}
        self.messages, self.published, self.scores, self._voices = [], set(), [], []

    def unscaled(self, frame, mesh):
        self.faceprints += 1
        return mesh.length * scattered(mesh.core, 1, 0.92, self._rng)[0]

    def of(self, samples):
        """Each sample is an index into the voices."""
        self.embedded_s += (seconds := len(samples) / 16000)
        core = unit(np.array(self._voices)[samples.astype(int)].mean(axis=0))
        [own] = scattered(core, 1, np.sqrt(seconds / (seconds + 2.2)), self._rng)
        return average_voice() + 0.8 * own

    def watch(self, seconds, faces=None, doubted=()):
        self.faces = self.faces if faces is None else faces
        for step in range(round(seconds / STEP_S)):
            self._step(doubted * (step == 0) if doubted else ())
        return [self.identifier.of_track(track) for track in self.faces]

    def says(
        self,
        core,
        seconds,
        bearing_deg=None,
        track=None,
        pause_s=2.0,
        alone=True,
        sure=None,
        probability=0.99,
    ):
        """Returns who the talker is taken for at the end."""
        self.watch(pause_s)
        self._voices.append(core)
        self.start_s, samples = self.t_s, np.full(STEP_SAMPLES, len(self._voices) - 1, np.float32)
        sure = bearing_deg is not None or track is not None if sure is None else sure
        for step in range(round(seconds / STEP_S)):
            after_s = pause_s if step == 0 and pause_s else None
            self._step((), Voice(track, bearing_deg, alone, probability, sure), samples, after_s)
        return self.identifier.of_track(track) if track else self.identifier.of_voice(self.t_s)

    def _step(self, doubted, talker=None, samples=None, after_pause_s=None):
        self.t_s = t_s = self.t_s + STEP_S
        self._jobs.advance(t_s)
        self._budget.advance(t_s)
        tracks = tuple(
            tracked(
                track, self.places.get(track, 10 * track), core is not None,
                still=track in self.still, alive=track not in self.untried, clothes=self.clothes.get(track),
                missing=track in self.missing,
            )
            for track, core in self.faces.items()
        )  # fmt: skip
        meshes = {
            track: SimpleNamespace(core=core, head=Box(400, 0, 80, 80), **self.mesh)
            for track, core in self.faces.items()
            if core is not None
        }
        who = self.identifier
        who.faces_wanted(t_s)
        who.see(
            SimpleNamespace(size=(1280, 720)),
            VisionResult(t_s, tracks, meshes, doubted=frozenset(doubted), originals=self.originals),
        )
        audio = AudioFeatures(t_s, pause_s=0, after_pause_s=after_pause_s, samples=samples)
        self.scores += filter(None, [who.listen(audio, talker)])
        self.messages += who.events(t_s, talker and talker.track)
        self.published |= {
            who.of_track(track) for track in self.faces if not who.held_back(track, told=False)
        }
        if talker and talker.track is None:
            self.published |= {who.of_voice(t_s)} - {None}

    def events(self):
        return [(each.kind.removeprefix("person_"), each.name) for each in self.messages]

    def people(self):
        """The ids that a subscriber is left with."""
        return {each.person for each in self.published} - {each.was for each in self.messages}
