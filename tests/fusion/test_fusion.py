"""The fusion with the direction cue, on made-up evidence."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from rigs.observations import PAIR_MM, context, peak_at, seated, segment, speech
from whotalks.base.jobs import DelayedJobs
from whotalks.calibration.calibrator import Calibrator
from whotalks.config.behaviour import IgnoreZone
from whotalks.cues.direction import DirectionCue
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.observation import UNSEEN, ZONE, Located, Observation
from whotalks.fusion.fusion import Fusion
from whotalks.fusion.model import Step
from whotalks.fusion.unseen_bearing_kernel import unseen_bearing
from whotalks.fusion.weights import Response, fitted_weights
from whotalks.hearing.array_geometry import BEARINGS_DEG
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.silero import BLOCK_S

CONFIGURED = {"positions_mm": PAIR_MM}


class Meeting:
    def __init__(self, candidates, microphones=None, zones=(), proven=True):
        given, rng = context(microphones=microphones or {}, camera={"fov_deg": 66}), np.random.default_rng(0)
        calibrator = Calibrator(given.config, jobs := DelayedJobs({"learning": 0}), None)
        for seat_deg in (28, -28, 14) * 4 * bool(microphones and proven):
            spoken = segment(calibrator.configured, seat_deg, (28, 14, -28), seat_deg, rng)
            calibrator.observe(Observation(speech(0, 0.01)), spoken)
            jobs.advance(0)
        self.rig = None if microphones is None else calibrator.estimate
        self.candidates, self.zones, self.t_s = candidates, zones, 0.0
        self.fusion, self._direction = Fusion(fitted_weights()), DirectionCue(given)

    def talk(self, seconds, from_deg=None, lips=None, pause_s=0.4, every=3, more=(), agreement=0):
        """`from_deg` are bearings that take turns at owning a block, and `lips` the tracks whose mouths move,
        read in every so many blocks, with this agreement with the sound. Gives who holds the floor."""
        for block in range(1, 1 + round(pause_s / BLOCK_S)):
            self._take(AudioFeatures(self.t_s + BLOCK_S, speaking=True, pause_s=block * BLOCK_S), None, {})
        bearings_deg = cycle(np.ravel(from_deg))
        for block, audio in enumerate(speech(self.t_s, seconds, pause_s or None)):
            evidence = {each.term: [each] for each in more if block == 2}
            if lips and block % every == every - 1:
                scores = {key: 0.5 if np.isin(key, lips) else -1.2 for key in self.candidates.by_key}
                span_s, agreements = (
                    (audio.t_s - BLOCK_S * every, audio.t_s),
                    dict.fromkeys(np.ravel(lips), agreement),
                )
                evidence["mouth"] = [
                    Evidence("mouth.motion", Kind.MOTION, *span_s, scores),
                    Evidence("mouth.syllables", Kind.SYNCHRONY, *span_s, agreements),
                ]
            self._take(audio, next(bearings_deg), evidence)
        return self.posterior.floor

    def _take(self, audio, from_deg, evidence):
        located = [] if from_deg is None else [Located(audio.t_s, None, peak_at(from_deg))]
        observation = Observation([audio], self.candidates, rig=self.rig, located=located, zones=self.zones)
        if direction := self._direction.weigh(observation):
            evidence["direction"] = direction
        self.posterior, self.t_s = self.fusion.update(Step.of(observation, evidence), observation), audio.t_s

    @property
    def probability(self):
        return self.posterior.talking[self.posterior.floor]

    def runs(self, since_s):
        return [
            (key, round(start_s, 1)) for key, start_s, *_ in self.fusion.model.trellis.talk(since_s, self.t_s)
        ]


def test_the_direction_picks_a_face_at_once_and_follows_an_interruption():
    meeting = Meeting(seated(22, 0, -22), CONFIGURED)
    assert meeting.talk(0.15, 22) == 1
    meeting.talk(2, 22, pause_s=0)
    assert meeting.posterior.settled and not meeting.posterior.also
    assert meeting.talk(0.3, 0, pause_s=0) == 2 and not meeting.posterior.also


@pytest.mark.parametrize(
    ("microphones", "alone", "both"),
    [
        (CONFIGURED, {"from_deg": 22}, {"from_deg": (-22, 22)}),
        (None, {"lips": 1}, {"lips": (1, 3), "agreement": 0.3}),
    ],
    ids=["by direction", "by lips"],
)
def test_two_can_talk_and_the_first_keeps_the_floor(microphones, alone, both):
    meeting = Meeting(seated(22, 0, -22), microphones)
    meeting.talk(2, **alone)
    assert meeting.talk(1, pause_s=0, **both) == 1 and meeting.posterior.also == (3,)
    assert meeting.posterior.talking[2] < 0.1
    assert meeting.talk(0.7, pause_s=0, **alone) == 1 and not meeting.posterior.also


def test_two_unseen_voices_are_an_overlap_with_two_bearings():
    meeting = Meeting(seated(), CONFIGURED)
    meeting.talk(1, 50)
    keys = meeting.talk(1, (-50, 50), pause_s=0), *meeting.posterior.also
    found = [unseen_bearing(*meeting.fusion.unseen_bearings(key), meeting.rig, 0).room_deg for key in keys]
    assert found == pytest.approx([50, -50], abs=4)


def test_hindsight_starts_a_turn_where_it_began_and_not_where_it_was_noticed():
    meeting = Meeting(seated(20, -20))
    meeting.talk(2, lips=1)
    start_s = meeting.t_s + 0.2
    assert meeting.talk(0.2, pause_s=0.2) == 1
    assert meeting.talk(0.6, lips=2, pause_s=0) == 2
    assert meeting.runs(start_s - 0.1) == [(2, round(start_s, 1))]


def test_an_unseen_voice_gets_its_own_bearing_and_its_mirror_image():
    meeting = Meeting(seated(22, 0), CONFIGURED)
    assert meeting.talk(1, -50) == UNSEEN
    bearing = unseen_bearing(*meeting.fusion.unseen_bearings(UNSEEN), meeting.rig, 0)
    assert (bearing.room_deg, bearing.mirror_deg) == pytest.approx((-50, -130), abs=2)
    assert bearing.probability > 0.9


def test_a_face_that_is_found_takes_over_the_voice_from_its_start_only_if_it_is_there():
    for found_deg, floor in ((25, 2), (-25, UNSEEN)):
        meeting = Meeting(seated(0), CONFIGURED)
        meeting.talk(0.6, 25)
        meeting.candidates = seated(0, found_deg)
        assert meeting.talk(0.03, 25, pause_s=0) == floor and meeting.runs(0) == [(floor, 0.4)]


def test_a_talker_whose_track_is_lost_carries_on_unseen():
    meeting = Meeting(seated(0, 25), CONFIGURED)
    meeting.talk(1, 25)
    meeting.candidates = seated(0)
    assert meeting.talk(0.1, 25, pause_s=0) == UNSEEN and [key for key, _ in meeting.runs(0)] == [2, UNSEEN]


def test_a_crowd_that_keeps_changing_always_finds_seats():
    meeting = Meeting(seated())
    for first in range(1, 200, 7):
        meeting.candidates = seated(*np.linspace(-30, 30, 32), first=first)
        assert meeting.talk(0.6, lips=first + 31) == first + 31


def test_people_in_line_are_told_apart_by_their_lips_and_not_by_a_degree():
    meeting = Meeting(seated(10, 9, -20), CONFIGURED)
    meeting.talk(5, 10)
    assert meeting.probability < 0.9 and not meeting.posterior.settled
    assert [meeting.talk(1.5, 10, lips) for lips in (2, 1)] == [2, 1]


def test_with_no_geometry_a_voice_from_a_new_place_is_someone_else_and_has_no_bearing():
    moved, stayed = (Meeting(seated(20, -20), {}) for _ in range(2))
    for meeting, from_deg in ((moved, -12), (stayed, 12)):
        meeting.talk(3, 12, lips=1)
        meeting.talk(0.5, from_deg, pause_s=0.1)
    assert moved.posterior.talking[1] < 0.6 < 0.8 < stayed.posterior.talking[1]
    assert unseen_bearing(*moved.fusion.unseen_bearings(UNSEEN), moved.rig, 0) is None


def test_evidence_counts_by_the_second_however_often_or_late_it_comes():
    often, seldom = Meeting(seated(20, -20)), Meeting(seated(20, -20))
    often.talk(0.76, lips=2, every=2), seldom.talk(0.76, lips=2, every=24)
    assert often.probability == pytest.approx(seldom.probability, abs=1e-4) and often.probability > 0.6


def test_a_result_that_arrives_after_a_pause_helps_no_later_talker():
    chances = []
    for pause_s in (0.0, 0.8):
        meeting = Meeting(seated(20, -20))
        meeting.talk(1)
        late = Evidence("voiceprint", Kind.VOICE, meeting.t_s - 0.8, meeting.t_s, {1: 9.0})
        meeting.talk(0.09, pause_s=pause_s, more=(late,))
        chances.append(meeting.posterior.talking[1] - meeting.posterior.talking[2])
    assert chances[0] > 0.4 and 0 < chances[1] < 0.2


def test_a_new_cue_counts_before_it_is_fitted():
    meeting = Meeting(seated(20, -20))
    meeting.talk(1)
    gesture = Evidence("gesture", Kind.MOTION, meeting.t_s - 1, meeting.t_s, {2: 4.0, 1: np.nan})
    assert meeting.talk(0.09, pause_s=0, more=(gesture,)) == 2 and "gesture" in meeting.posterior.alone


def test_a_response_is_linear_at_first_and_levels_off_at_its_caps():
    response = Response(slope=2, neutral=1, cap_for=3, cap_against=5)
    assert [response(score) for score in (1, 1.01, 1e6, -1e6)] == pytest.approx([0, 0.02, 3, -5], abs=1e-3)


def test_a_voice_in_a_zone_is_ignored_and_not_told_at_its_mirror_image():
    meeting = Meeting(replace(seated(-20), ignored={ZONE}), CONFIGURED, [IgnoreZone(bearing_deg=(10, 30))])
    meeting.talk(1, 20)
    assert meeting.posterior.ignoring and meeting.posterior.talking[UNSEEN] < 0.01
    assert meeting.talk(1, -20) == 1 and not meeting.posterior.ignoring


def test_someone_who_is_ignored_takes_the_blame_with_one_microphone():
    meeting = Meeting(replace(seated(20, -20), ignored={1}))
    meeting.talk(1, lips=1)
    assert meeting.posterior.ignoring and meeting.posterior.talking[2] < 0.1
    assert meeting.talk(1, lips=2) == 2 and not meeting.posterior.ignoring


def test_the_direction_cue_expects_a_voice_at_its_face_and_keeps_a_little_for_swapped_channels():
    meeting = Meeting(seated(24), CONFIGURED, proven=False)
    meeting.talk(0.03, 24)
    where = meeting.fusion.model.expected.where[-1]
    assert BEARINGS_DEG[where.argmax()] == 24 and where.sum() == pytest.approx(1)
    assert 0.01 < where[np.abs(BEARINGS_DEG + 24) < 9].sum() < 0.06


def test_a_mouth_that_kept_moving_through_anothers_turn_gains_less_by_moving():
    chances = []
    for fidgets in (False, True):
        meeting = Meeting(seated(20, 0, -20), CONFIGURED)
        assert meeting.talk(12, 0, lips=(1, 2) if fidgets else 2) == 2
        meeting.talk(0.3, lips=1, pause_s=5)
        chances.append(meeting.posterior.talking[1])
    assert chances[1] < chances[0] - 0.03
