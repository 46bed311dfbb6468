"""Whom speech is said to, and how it stands to the device's own, on made-up heads and blocks."""

import numpy as np
import pytest

from whotalks.base.signals import Box
from whotalks.config.behaviour import Speech
from whotalks.fusion.addressee import addressed, look_evidence
from whotalks.fusion.talk_over import OwnVoiceState, TalkOver
from whotalks.hearing.activity import Activity
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.seeing.track import Tracked


def head(bearing_deg=0, distance_m=2, width_px=80, **look):
    look = {"mouth": (0, 0.3)} | look
    return Tracked(1, bearing_deg, 0, 1, distance_m, Box(0, 0, width_px, width_px), True, True, **look)


def probability(talker, *others, answering=False):
    return addressed(look_evidence(talker, [talker, *others]), 2, alone=not others, answering=answering)


def test_the_eyes_outweigh_the_head_unless_they_are_too_small_to_read():
    assert probability(head(yaw_deg=25, gaze_deg=2)) > 0.9 > 0.3 > probability(head(yaw_deg=2, gaze_deg=25))
    assert probability(head(yaw_deg=2, gaze_deg=25, width_px=25)) > 0.9


def test_a_look_counts_for_less_when_someone_stands_that_way():
    talker = head(yaw_deg=14, gaze_deg=14)
    to_the_right, to_the_left = head(-15, distance_m=0.8), head(15, distance_m=0.8)
    assert probability(talker, to_the_right) < probability(talker, to_the_left)


def test_in_company_a_look_just_beside_the_device_is_for_someone_out_of_the_picture():
    neighbour = head(25)
    assert probability(head(yaw_deg=0, gaze_deg=14), neighbour) < 0.3
    assert probability(head(yaw_deg=0, gaze_deg=4), neighbour) > 0.8


def test_a_look_down_at_a_phone_or_a_back_is_not_for_the_device():
    assert probability(head(yaw_deg=0, pitch_deg=-40)) < 0.3 and probability(head(mouth=None)) < 0.1


def test_an_answer_is_not_for_the_device_if_it_is_said_to_a_neighbour():
    assert probability(head(yaw_deg=50), head(-25), answering=True) < 0.1


@pytest.mark.parametrize(
    ("alone", "answering", "accepted"), [(True, False, True), (False, True, True), (False, False, False)]
)
def test_a_voice_out_of_sight_is_for_the_device_if_it_is_alone_or_answers(alone, answering, accepted):
    assert (addressed(None, 0, alone=alone, answering=answering) > 0.5) == accepted


def states(device_s, *voices_s):
    """The state at a time, for a device and voices that talk in these spans."""
    talk_over, activity, found = TalkOver(), Activity(Speech()), {}
    for t_s in np.arange(0, 12, 0.032):
        activity.update(t_s, any(start_s < t_s < end_s for start_s, end_s in voices_s))
        own_voice = device_s[0] < t_s < device_s[1]
        talk_over.update(
            AudioFeatures(t_s, voiced=activity.voiced, speaking=activity.speaking, own_voice=own_voice)
        )
        found[round(t_s, 1)] = talk_over.state
    return found


def test_neither_a_turn_that_has_just_ended_nor_a_backchannel_interrupts():
    assert OwnVoiceState.INTERRUPTED not in states((2, 8), (0, 2.1), (4, 4.2)).values()


def test_an_interruption_holds_through_a_pause_and_ends_with_the_voice():
    found = states((1, 8), (3, 3.5), (3.9, 5))
    assert [found[t_s].name for t_s in (3.1, 3.3, 3.7, 6.5)] == ["TALKING", *["INTERRUPTED"] * 2, "TALKING"]


def test_only_the_first_speech_soon_after_the_device_is_an_answer():
    found = states((0, 1), (2, 3), (4.5, 5))
    assert (found[2.5], found[4.7]) == (OwnVoiceState.AWAITING_ANSWER, OwnVoiceState.SILENT)
    assert states((0, 1), (8, 9))[8.5] is OwnVoiceState.SILENT
