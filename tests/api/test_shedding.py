"""What gives way when the CPU is short, and what happens when a job or the log misbehaves."""

import asyncio
import logging
import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from rigs.scripted_room import Room
from whotalks.api.failures import Failures
from whotalks.api.intake import MOST_FRAMES, MOST_SOUNDS, Intake
from whotalks.api.workers import Workers
from whotalks.base.frames import BgrFrame
from whotalks.base.signals import Sound
from whotalks.service import logs


def sound(t_s):
    return Sound(t_s, np.zeros((256, 2), np.float32))


def frame(t_s):
    return BgrFrame(t_s, np.zeros((2, 2, 3), np.uint8))


def taken_at(now_s, items):
    async def take():
        taken = []
        intake = Intake(SimpleNamespace(now_s=lambda: now_s), taken.append)
        intake.open()
        for item in items:
            intake.put(item)
        await asyncio.sleep(0.001)
        return [(type(item), item.t_s) for item in taken], intake

    return asyncio.run(take())


def test_on_time_everything_is_taken_in_order():
    taken, intake = taken_at(10, [sound(9.98), sound(9.99), frame(9.95)])
    assert taken == [(BgrFrame, 9.95), (Sound, 9.98), (Sound, 9.99)]
    assert not intake.behind()


def test_sound_that_cannot_bring_a_message_waits_for_more_and_is_not_held_to_be_late():
    async def take():
        taken, counts = [], []
        intake = Intake(SimpleNamespace(now_s=lambda: 10), taken.append)
        intake.open()
        intake.steady_until_s = 9.99
        for t_s in (9.9, 9.95, 10):
            intake.put(sound(t_s))
            await asyncio.sleep(0.001)
            counts.append(len(taken))
        return counts, intake.behind()

    assert asyncio.run(take()) == ([0, 0, 3], False)


def test_pictures_and_jobs_are_shed_before_any_sound():
    taken, intake = taken_at(10, [sound(9.8), frame(9.82), frame(9.86), sound(9.9), frame(9.9)])
    assert taken == [(Sound, 9.8), (BgrFrame, 9.82), (Sound, 9.9)], "one glance keeps the tracks"
    assert intake.frames_dropped == 2
    assert not Workers(intake.behind, Failures(), intake.nudge).idle("vision")


def test_a_device_that_delivers_in_bursts_sheds_nothing_for_long():
    async def behind_after(bursts):
        clock = SimpleNamespace(now_s=lambda: burst * 0.128)
        intake = Intake(clock, lambda item: None)
        intake.open()
        for burst in range(1, bursts):
            intake.put(sound(burst * 0.128 - 0.112))
            intake.drain()
        return intake.behind()

    assert asyncio.run(behind_after(5))
    assert not asyncio.run(behind_after(100))


def test_after_a_stall_only_fresh_sound_is_heard():
    taken, intake = taken_at(16, [sound(t_s) for t_s in np.arange(1, 1001) * 0.016])
    assert min(t_s for _, t_s in taken) > 15.69
    assert intake.sound_dropped_s + 0.016 * len(taken) == pytest.approx(16)


def test_the_queues_are_bounded():
    assert len(taken_at(10, [sound(10)] * 1000)[0]) == MOST_SOUNDS
    assert len(taken_at(10, [frame(10)] * 1000)[0]) == MOST_FRAMES


def test_frames_and_finished_jobs_ride_on_the_next_block_of_sound():
    async def taken_after_each():
        taken, counts = [], []
        intake = Intake(SimpleNamespace(now_s=lambda: 10), taken.append)
        intake.before_taking = lambda: taken.append("jobs")
        intake.open()
        for item in (frame(9.9), sound(9.98), frame(9.98), None, sound(10)):
            intake.put(item) if item else intake.nudge()
            await asyncio.sleep(0.001)
            counts.append(len(taken))
        return counts

    assert asyncio.run(taken_after_each()) == [2, 4, 4, 4, 7]


def test_lanes_run_apart_and_outlive_a_job_that_raises(caplog):
    failures = Failures()

    async def work():
        loop = asyncio.get_running_loop()
        workers = Workers(lambda: False, failures, lambda: loop.call_soon_threadsafe(workers.deliver))
        results, release = asyncio.Queue(), threading.Event()

        def done(result):
            results.put_nowait((result, threading.current_thread()))

        workers.submit("vision", release.wait, done)
        workers.submit("learning", lambda: 1 / 0, done)
        while not workers.idle("learning"):
            await asyncio.sleep(0.01)
        assert failures.lasting()
        workers.submit("learning", lambda: os.nice(0), done)
        niceness, thread = await results.get()
        assert niceness > os.nice(0) or niceness == 19
        assert thread is threading.current_thread()
        assert not workers.idle("vision")
        release.set()
        assert (await results.get())[0] is True
        workers.close()

    asyncio.run(asyncio.wait_for(work(), 60))
    assert "an error in learning" in caplog.text
    assert failures.recent() == ["learning"] and not failures.lasting()


def test_a_day_of_faults_logs_no_more_than_a_line_a_minute(monkeypatch):
    limit, now_s = logs.RateLimit(), 0.0
    monkeypatch.setattr(logs.time, "monotonic", lambda: now_s)

    def passes(text):
        return limit.filter(logging.makeLogRecord({"msg": text}))

    repeated = varied = 0
    for now_s in range(0, 86400, 10):  # noqa: B007
        repeated += passes("the same fault")
    assert repeated <= 10 + 144
    assert passes("other news")
    for now_s in range(86400, 2 * 86400, 10):
        varied += passes(f"fault {now_s}")
    assert varied <= 60 + 1440


@pytest.mark.parametrize(
    ("late_s", "rides", "pans"), [(0.05, True, [22]), (0.25, False, [22]), (0.25, True, [])]
)
def test_a_head_that_carries_the_sensors_holds_still_while_the_cpu_is_starved(late_s, rides, pans):
    room = Room(camera_rides=rides)
    room.steerer.starved = taken_at(10, [sound(10 - late_s)])[1].starved()
    assert room.talk("Ana", 1).pans == pans
    room.steerer.starved = False
    assert room.talk("Ana", 1).pans == [22]
