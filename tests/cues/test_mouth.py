"""The mouth cue: which lips it asks for, and what it makes of real ones."""

import numpy as np
import pytest

from rigs.clip import messages_of, pipeline_for, share_right, signals
from rigs.demo_truth import TURNS
from rigs.observations import context, seated, speech
from whotalks.base.frames import BgrFrame
from whotalks.base.signals import Sound
from whotalks.config.schema import Config
from whotalks.cues.mouth.lip_network import CHUNK_S, FRAMES, mfccs
from whotalks.cues.mouth.mouth_crops import MouthCrops
from whotalks.cues.mouth.mouth_cue import MouthCue
from whotalks.cues.posterior import Posterior
from whotalks.devices.media import Recording
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.pipeline.pipeline import Pipeline

FIRST = {1: 0.998, 2: 0.001, 3: 0.001}


def wanted(models, seconds, talking=FIRST, **fields):
    cue = MouthCue(context(models))
    return [
        set(cue.plan(Posterior(audio, seated(20, 0, -20), talking, 1, **fields)).lips)
        for audio in speech(0, seconds)
    ]


def test_no_lips_are_read_in_silence(models):
    assert (
        not MouthCue(context(models)).plan(Posterior(AudioFeatures(1.0), seated(20, 0, -20), FIRST, 1)).lips
    )


@pytest.mark.parametrize(
    ("pause_s", "directed", "read"), [(2, False, True), (4, False, False), (2, True, False)]
)
def test_with_no_direction_lips_are_read_through_a_lull(models, pause_s, directed, read):
    posterior = Posterior(
        AudioFeatures(5.0, pause_s=pause_s), seated(20, 0, -20), FIRST, 1, directed=directed
    )
    assert bool(MouthCue(context(models)).plan(posterior).lips) == read


def test_a_sure_direction_is_only_checked_unless_it_is_contested_or_the_chosen_lips_are_still(models):
    sure = {"by_direction": FIRST, "rig_proven": True, "directed": True}
    checks = wanted(models, 1.5, **sure)
    assert checks[0] == {1, 2, 3} and not checks[-1]
    assert wanted(models, 1.5, **sure, contested=True)[-1] == {1, 2, 3}
    assert wanted(models, 1.5, **sure, lips_hidden=True)[-1] == {1, 2, 3}


@pytest.mark.parametrize(
    ("yaw_deg", "by_direction", "runs"), [(-70, {}, True), (10, {}, False), (-70, FIRST, False)]
)
def test_the_network_checks_a_turned_face_that_the_direction_leaves_open(
    lip_models, yaw_deg, by_direction, runs
):
    cue, faces = MouthCue(context(lip_models)), seated(20, 0, -20, yaw_deg=yaw_deg)
    posteriors = (
        Posterior(audio, faces, FIRST, 1, by_direction=by_direction, contested=True) for audio in speech(0, 1)
    )
    assert {cue.plan(each).every_frame for each in posteriors} == {runs}


@pytest.mark.parametrize("fps", [10, 15, 24, 25, 30, 60])
def test_any_camera_fills_five_chunks_a_second(fps):
    crops, picture = MouthCrops(), np.zeros((720, 1280, 3), np.uint8)
    chunks = [
        chunk
        for frame in range(2 * fps + 2)
        if (chunk := crops.add(BgrFrame(frame / fps, picture), seated(0).tracks))
    ]
    assert [chunk.start_s for chunk in chunks] == pytest.approx(CHUNK_S * np.arange(10))
    assert all(len(chunk.crops[1]) == FRAMES for chunk in chunks) and all(
        chunk.continued for chunk in chunks[1:]
    )


def test_the_sound_is_described_as_the_network_was_trained_on(shared):
    given = np.load(shared / "lips/parity.npz")
    np.testing.assert_allclose(mfccs(given["pcm"] / 32768), given["mfcc"], atol=1e-3)


@pytest.mark.parametrize("every", [1, 3])
def test_the_network_alone_tells_a_real_talker_from_the_listeners(lip_models, shared, every):
    config, frames = Config(microphones={"channels": [2]}), iter(range(10**6))
    pipeline = Pipeline(config, lip_models, whole_file=True, calibrating=True)
    with Recording(shared / "real/talk_053.mkv", config) as recording:
        for each in recording:
            if each.t_s > 6:
                break
            messages_of(pipeline, [each] * (isinstance(each, Sound) or next(frames) % every == 0))
    moments = pipeline.history.moments
    middle = min(moments[-1].candidates.tracks, key=lambda track: abs(track.room_bearing_deg)).id
    scores = [
        item
        for step in pipeline.history.steps
        for each in step.evidence.get("mouth", ())
        if each.term == "mouth.network"
        for item in each.scores.items()
    ]
    talker, listeners = (
        [score for track, score in scores if (track == middle) == talks] for talks in (True, False)
    )
    assert len(talker) > 15 and np.mean(talker) > np.mean(listeners) + 1


def test_lips_are_still_read_at_three_frames_a_second(models):
    source = (
        each
        for each in signals(until_s=11, mix=[[1], [0]])
        if isinstance(each, Sound) or round(each.t_s * 25) % 8 == 0
    )
    assert share_right(messages_of(pipeline_for(models), source), TURNS[:3], after_s=1.5) > 0.8


def test_a_rig_that_the_lips_do_not_prove_is_taught_less_and_less(models):
    everyone = [len(each) == 3 for each in wanted(models, 400, by_direction=FIRST, directed=True)]
    assert np.mean(everyone[:150]) > 0.3 and 0 < np.mean(everyone[-2000:]) < 0.1
