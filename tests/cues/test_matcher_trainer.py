import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rigs.observations import context, seated
from rigs.voices import codes_of, enrolled_person, maps_of, naming_accuracy
from whotalks.cues.matcher.matcher_cue import MatcherCue
from whotalks.cues.matcher.matcher_trainer import MOST_GUESTS, MatcherTrainer
from whotalks.cues.matcher.model import Matcher
from whotalks.cues.matcher.training import fit
from whotalks.cues.observation import LabelledSegment, Observation
from whotalks.cues.posterior import Posterior
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.voice_windows import VoiceCodes
from whotalks.people.person import Enrolled, Identity
from whotalks.seeing.vision_front_end import VisionResult


class Room:
    """Talks to a trainer, and keeps the matchers that it adopts."""

    def __init__(self, enrolled=None):
        self.trainer = MatcherTrainer(enrolled or Enrolled(), np.random.default_rng(0))
        self.rng, self.turn, self.adopted = np.random.default_rng(1), 0, []

    def say(self, seed, count=8, room=0.0, labelled=None):
        self.turn += 1
        labelled = labelled or seed
        for code, face in zip(
            codes_of(seed, count, self.rng, room), maps_of(labelled, count, self.rng), strict=True
        ):
            self.trainer.observe(f"p{labelled}", self.turn, code, face)

    def study(self):
        for _ in range(20):
            if matcher := self.trainer.step():
                self.adopted.append(matcher)
        assert not self.trainer.has_work

    def converse(self, seeds, **how):
        for seed in seeds:
            self.say(seed, **how)
            self.study()


@pytest.fixture(scope="module")
def enrolled():
    people = tuple(enrolled_person(seed) for seed in (1, 2, 3))
    return Enrolled(people, fit(people))


def test_it_has_no_work_until_there_is_both_training_and_held_out_examples(enrolled):
    room = Room(enrolled)
    assert not room.trainer.has_work
    room.say(1, 20)
    assert not room.trainer.has_work
    assert room.trainer.step() is None
    room.say(2)
    assert room.trainer.has_work


def test_guests_are_learned_as_they_speak():
    room = Room()
    room.converse([4, 5, 6] * 2)
    assert room.adopted[-1].knows == {"p4", "p5", "p6"}
    assert naming_accuracy(room.adopted[-1], [4, 5, 6]) > 0.95


def test_a_guest_is_not_known_from_a_word_or_from_the_exam():
    room = Room()
    room.say(6, count=2)
    room.converse([4, 5] * 2)
    room.converse([7])
    assert room.adopted[-1].knows == {"p4", "p5"}


def test_enrolled_people_are_learned_as_the_room_makes_them_sound(enrolled):
    room = Room(enrolled)
    room.converse([1, 2] * 3, room=1.3)
    assert naming_accuracy(Matcher.load(enrolled.matcher_weights), [1, 2], room=1.3) < 0.9
    assert naming_accuracy(room.adopted[-1], [1, 2], room=1.3) > 0.95
    assert "p3" in room.adopted[-1].knows


def test_a_few_wrong_turns_do_no_harm():
    room = Room()
    for _ in range(2):
        room.converse([4, 5, 6] * 2)
        room.converse([4], labelled=5)
    room.converse([6, 4])
    assert naming_accuracy(room.adopted[-1], [4, 5, 6]) > 0.95


def test_a_model_that_does_worse_on_the_newest_turn_is_not_adopted(enrolled):
    room = Room(enrolled)
    for _ in range(3):
        room.say(1, 30, labelled=2)
        room.say(2, 30, labelled=1)
    room.converse([1])
    assert not room.adopted


def test_forgetting_anyone_drops_all_that_the_matcher_learned_on_site(enrolled, monkeypatch):
    cue, rng = MatcherCue(given := context(rationed=False)), np.random.default_rng(0)
    cue.reset(enrolled, forget=False)

    def scores(t_s, seed):
        mesh = SimpleNamespace(face_map=maps_of(seed, 1, rng)[0])
        candidates = replace(seated(0), identities={1: Identity(f"p{seed}")})
        blocks, codes = [AudioFeatures(t_s + block / 10) for block in range(8)], iter(codes_of(seed, 8, rng))
        monkeypatch.setattr(VoiceCodes, "update", lambda *_: next(codes))
        evidence = list(
            cue.weigh(Observation(blocks, candidates, results=[VisionResult(t_s, meshes={1: mesh})]))
        )
        cue.learn(LabelledSegment(t_s, t_s - 0.1, t_s + 1, 1, f"p{seed}", by_direction=True))
        given.jobs.advance(t_s)
        given.budget.advance(t_s)
        cue.plan(Posterior(blocks[-1], candidates, {1: 0.5}, 1, contested=True))
        return evidence

    assert [bool(scores(t_s, 1 + t_s % 4)) for t_s in range(60)][-4:] == [True] * 4
    cue.reset(Enrolled(enrolled.people[:2], fit(enrolled.people[:2])), forget=True)
    assert [bool(scores(60 + seed, seed)) for seed in (1, 2, 3, 4)] == [True, True, False, False]


def test_a_guest_who_comes_back_under_new_ids_does_not_count_more_for_it():
    room = Room()
    for turn, (who, seed) in enumerate(
        [("a", 4), ("b", 5), ("c", 4), ("d", 6), ("e", 4), ("f", 7), ("b", 5)]
    ):
        for code, face in zip(codes_of(seed, 12, room.rng), maps_of(seed, 12, room.rng), strict=True):
            room.trainer.observe(who, turn, code, face)
    room.study()
    odds = [
        room.adopted[-1].log_odds(codes_of(seed, 1, room.rng)[0], maps_of(seed, 1, room.rng)[0])
        for seed in (4, 5) * 20
    ]
    assert 0 < np.mean(odds[::2]) < np.mean(odds[1::2])


def test_memory_stops_growing_and_guests_do_not_push_out_the_enrolled(enrolled):
    room, sizes = Room(Enrolled(enrolled.people)), []
    for first in (10, 110):
        for seed in range(first, first + MOST_GUESTS + 2):
            room.say(seed, 40)
        sizes.append(len(pickle.dumps(room.trainer)))
    assert sizes[1] < 1.01 * sizes[0]
    room.converse([1])
    assert len(room.adopted[-1].knows) == MOST_GUESTS + 3
    assert room.adopted[-1].knows > {"p1", "p2", "p3", f"p{seed}"}


def test_unusable_observations_are_ignored():
    room = Room()
    [code], [face] = codes_of(4, 1, room.rng), maps_of(4, 1, room.rng)
    for turn in range(20):
        room.trainer.observe("p4", turn, code * np.nan, face)
        room.trainer.observe("p4", turn, code, np.empty((0, 0, 0)))
    assert not room.trainer.has_work
