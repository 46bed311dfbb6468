from itertools import groupby

import numpy as np
import pytest

from rigs.demo_truth import CLIP
from rigs.scene import sound_of
from whotalks.hearing.channels import ChannelWatch

HISS = np.random.default_rng(0).normal(0, 0.2, 16000 * 6)


def states(watch, samples):
    return [watch.update(block) for block in samples[: len(samples) // 512 * 512].reshape(-1, 512, 2)]


@pytest.mark.parametrize(
    ("fault", "second"),
    [
        ("silent", lambda first: 0 * first),
        ("silent", lambda first: 0 * first + 0.2),
        ("silent", lambda first: HISS / 2000),
        ("duplicated", lambda first: -0.5 * first),
        ("clipping", lambda first: np.clip(80 * np.roll(first, 1), -1, 1)),
        ("noise", lambda first: HISS),
    ],
)
def test_a_fault_is_found_and_its_end_too(fault, second):
    good = sound_of(CLIP)[: len(HISS)]
    watch = ChannelWatch([0, 1])
    assert set(states(watch, good)) == {("ok", "ok")}
    assert states(watch, np.column_stack([good[:, 0], second(good[:, 0])]))[-1] == ("ok", fault)
    assert states(watch, np.tile(good, (2, 1)))[-1] == ("ok", "ok")


def conversation():
    """Speech and three-second pauses, in a room as quiet as a dead amplifier."""
    turn = np.concatenate([sound_of(CLIP)[16000 : 16000 * 5], np.zeros((16000 * 3, 2))])
    return np.tile(turn, (4, 1)) + np.random.default_rng(1).normal(0, 1e-4, (len(turn) * 4, 2))


def changes(samples):
    return [state for state, _ in groupby(states(ChannelWatch([0, 1]), samples))]


@pytest.mark.parametrize("hiss_dbfs", [-80, -65])
@pytest.mark.parametrize("dead", [0, 1])
def test_a_dead_microphone_that_hisses_stays_dead_through_pauses(dead, hiss_dbfs):
    samples = conversation()
    samples[:, dead] = np.resize(HISS, len(samples)) * 5 * 10 ** (hiss_dbfs / 20)
    found = ("ok", "silent") if dead else ("silent", "ok")
    assert changes(samples) in ([found], [("ok", "ok"), found])


def test_too_much_gain_is_not_mended_by_a_pause():
    assert changes((40 * conversation()).clip(-1, 1))[-1] == ("clipping", "clipping")
    assert changes((40 * conversation()).clip(-1, 1)).count(("ok", "ok")) <= 1


def test_loud_and_even_speech_on_the_only_working_microphone_is_not_noise():
    samples = conversation() * [1, 0]
    samples[16000 * 5 : 16000 * 7, 0] = 0.2 * np.sin(np.arange(16000 * 2) / 2)
    assert changes(samples) == [("ok", "silent")]


def test_a_faint_pair_on_an_offset_is_sound():
    assert changes(sound_of(CLIP) / 40 - 0.06) == [("ok", "ok")]


def test_a_tap_on_one_microphone_is_no_fault_of_the_other():
    samples = conversation()
    samples[16000 * 6 : 16000 * 6 + 800, 0] += HISS[:800]
    assert changes(samples) == [("ok", "ok")]


@pytest.mark.parametrize("offset", [0, 0.05])
def test_no_signal_is_silence_and_not_a_copy_and_ends_with_the_first_sound(offset):
    nothing = np.zeros((512 * 40, 2))
    assert changes(nothing + offset) == [("silent", "silent")]
    woken = states(ChannelWatch([0, 1]), np.concatenate([nothing, sound_of(CLIP)[16000:20000]]) + offset)
    assert set(woken[40:]) == {("ok", "ok")}


def test_channels_that_only_hiss_while_lips_talk_are_noise_until_they_pick_something_up():
    watch, hiss = ChannelWatch([0, 1]), np.random.default_rng(0).normal(0, 1e-3, (16000 * 10, 2))
    assert set(states(watch, hiss)) == {("ok", "ok")}
    watch.lips_talk = True
    assert states(watch, hiss)[-1] == ("noise", "noise") and watch.working == [0, 1]
    assert set(states(watch, conversation())[20:]) == {("ok", "ok")}
