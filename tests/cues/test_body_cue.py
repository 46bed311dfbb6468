"""Whose bodies the body cue asks for."""

from dataclasses import replace

import numpy as np
import pytest

from rigs.observations import context, seated, speech
from whotalks.base.signals import Box
from whotalks.cues.body.body_cue import BodyCue
from whotalks.cues.posterior import Posterior

FIRST = {1: 0.998, 2: 0.002}


def new_cue():
    return BodyCue(context())


def wanted(cue, seconds, masked=False, by_direction=FIRST, start_s=0, **listener):
    """The bodies at each block, while the first of two people speaks."""
    both = seated(20, -20)
    both = replace(both, tracks=(both.tracks[0], replace(both.tracks[1], **listener)))
    fields = {"by_direction": by_direction, "by_lips": {} if masked else FIRST, "lips_hidden": masked}
    return [
        set(cue.plan(Posterior(audio, both, FIRST, 1, **fields)).bodies) for audio in speech(start_s, seconds)
    ]


def test_no_body_is_read_while_all_lips_can_be():
    assert not any(wanted(new_cue(), 10))


@pytest.mark.parametrize(
    ("listener", "bodies"),
    [
        ({"head": Box(900, 300, 22, 22)}, {2}),
        ({"face_visible": False, "mouth": None}, {2}),
        ({"face_visible": False}, set()),
    ],
    ids=["small", "from behind", "profile"],
)
def test_a_body_is_read_when_its_mouth_does_not_show(listener, bodies):
    assert wanted(new_cue(), 1, **listener)[-1] == bodies


def test_a_masked_talker_is_read_until_the_mask_comes_off():
    cue = new_cue()
    assert wanted(cue, 2, masked=True)[-1] == {1}
    assert not wanted(cue, 2, start_s=2)[-1]


def test_nothing_is_read_with_no_direction_to_learn_from():
    assert not any(wanted(new_cue(), 5, masked=True, by_direction={}))


def test_examples_are_gathered_eagerly_at_first_and_then_ever_less():
    read = [bool(bodies) for bodies in wanted(new_cue(), 600, mouth=None, face_visible=False)]
    assert np.mean(read[:500]) > 0.5 and 0 < np.mean(read[len(read) // 2 :]) < 0.15
