from dataclasses import replace

from rigs.observations import seated, speech
from whotalks.cues.cue import NO_WORK, Work
from whotalks.cues.posterior import Posterior
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.localizer import News
from whotalks.pipeline.scheduler import Scheduler


def frames_per_s(fps, work, lively=False, rationed=True):
    scheduler, used = Scheduler(rationed), 0
    scheduler.take(Posterior(AudioFeatures(0), seated(0)), [work])
    for frame in range(10 * fps):
        if scheduler.frame_is_due(frame / fps, lively, turning=False):
            scheduler.used_frame(frame / fps)
            used += 1
    return used / 10


def test_lips_get_a_dozen_frames_a_second_from_any_camera_and_a_still_room_a_few():
    lips = Work(lips={1})
    assert [frames_per_s(fps, lips) for fps in (4, 10, 25, 30, 60)] == [4, 10, 12.5, 15, 15]
    assert frames_per_s(25, Work()) < 3.5 < frames_per_s(25, Work(), lively=True) < 10
    assert frames_per_s(25, Work(), rationed=False) == 25


def test_only_a_settled_turn_that_needs_no_picture_lets_the_sound_wait():
    def due(work=NO_WORK, seconds=2, **fields):
        scheduler, blocks = Scheduler(True), speech(0, seconds)
        for audio in blocks[:-3]:
            scheduler.take(posterior := Posterior(audio, seated(0), {1: 0.99}, 1, **fields), [work])
        return [scheduler.decision_is_due(audio, posterior, News.MOVED) for audio in blocks[-3:]]

    assert due(by_direction={1: 0.99}) == [False, False, True]
    assert due(seconds=0.8, by_direction={1: 0.99}) == [True] * 3
    assert due(by_direction={1: 0.6}) == due(Work(lips={1}), by_direction={1: 0.99}) == [True] * 3


def test_an_onset_or_a_doubt_is_decided_at_once_and_a_settled_turn_every_third_block():
    due, (onset, *blocks) = Scheduler(True).decision_is_due, speech(0, 0.12)
    sure, unsure = (Posterior(onset, seated(0), {1: each}, 1) for each in (0.99, 0.6))
    assert [due(audio, sure, News.SOME) for audio in blocks] == [False, False, True]
    assert due(blocks[0], unsure, News.SOME) and not due(blocks[0], unsure, News.NONE)
    assert due(blocks[0], sure, News.MOVED)
    assert due(replace(blocks[0], after_pause_s=0.2), sure, News.NONE)
    assert due(replace(blocks[0], speaking=False), sure, News.NONE)
