"""The Python API, as a program that holds the devices itself would use it."""

import asyncio
import gc
import itertools
import re
import runpy
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import whotalks
from rigs.clip import during, only, signals
from rigs.demo_truth import CLIP, CONFIG, TURNS
from rigs.scene import sound_of
from rigs.waiting import wait_for
from whotalks.api.pushed import PushedInput
from whotalks.api.subscriber import Subscribers
from whotalks.api.utterance_sound import MARGIN_S, delay_and_sum
from whotalks.base.payloads import plain
from whotalks.enrolment.store import Store

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PICTURE, BLOCK = np.zeros((48, 64, 3), np.uint8), np.zeros((160, 2), np.int16)
FIRST = TURNS[0]


@pytest.fixture(scope="module")
def first_turn(tmp_path_factory):
    path = tmp_path_factory.mktemp("cut") / "first.mkv"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", CLIP, "-t", str(FIRST.end_s), "-c", "copy", path], check=True
    )
    return path


@pytest.fixture(scope="module")
def clip_messages(tmp_path_factory, models):
    return list(whotalks.replay(CLIP, CONFIG, tmp_path_factory.mktemp("state"), utterance_sound=True))


@pytest.fixture
def session(tmp_path, models):
    with whotalks.Session(CONFIG, tmp_path, utterance_sound=True) as session:
        yield session


def test_importing_the_package_loads_nothing_heavy_yet_every_name_is_there():
    check = "import sys, whotalks; assert 'numpy' not in sys.modules; from whotalks import *; Session, replay"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(("module", "unneeded"), [("session", "av"), ("replaying", "asyncio")])
def test_only_what_is_needed_is_imported(module, unneeded):
    names = {unneeded, "aiohttp", "amqtt", "paho", "matplotlib", "scipy", "typer", "whotalks.steering.ptz"}
    check = f"import sys, whotalks.api.{module}; assert not (extra := {names} & set(sys.modules)), extra"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_example_finds_the_talker_whatever_other_subscribers_do_and_a_guest_can_be_named(
    session, first_turn, tmp_path, caplog
):
    got, release = [], threading.Event()
    session.subscribe(lambda _: 1 / 0)
    session.subscribe(lambda _: release.wait(30))
    session.subscribe(got.append)
    session.push_pose(0, 0, t_s=0)
    runpy.run_path(str(EXAMPLES / "push_file.py"))["push"](session, str(first_turn))
    guest = wait_for(lambda: [each for each in got if isinstance(each, whotalks.Speaker) and each.person])[-1]
    assert guest.bearing_deg == pytest.approx(FIRST.bearing_deg, abs=3)

    def enrolled():
        """On a busy machine, the face may take a few more frames."""
        session.push_frame(next(pictures), next(later_s))
        with suppress(whotalks.UserError):
            return session.enroll_guest(guest.person, "Ana")

    frames = list(signals(FIRST.end_s, sound=False))
    pictures, later_s = (each.bgr()[..., ::-1] for each in itertools.cycle(frames)), itertools.count(5, 0.08)
    wait_for(enrolled, "the guest to be enrolled", 20)
    assert [record.name for record in Store(tmp_path).records()] == ["Ana"]
    session.rename("ana", "Anna")
    assert [(each.name, each.face) for each in session.people()] == [("Anna", True)]
    session.forget("Anna")
    assert not Store(tmp_path).records() and not session.people()
    release.set()
    session.close()
    assert {type(each) for each in got} == set(whotalks.Message.__args__)
    assert 1 <= caplog.text.count("ZeroDivisionError") <= 10
    with pytest.raises(RuntimeError, match="closed"):
        session.push_frame(PICTURE, 9)


def test_sound_on_any_clock_gives_an_utterance_with_its_sound_once_the_pushes_stop(session):
    got, sound = [], sound_of(CLIP)[: round(FIRST.end_s * 16000)]
    session.subscribe(got.append, whotalks.Utterance)
    for start in range(0, len(sound), 8000):
        session.push_audio(
            (sound[start : start + 8000] * 2**31).astype(np.int32), 16000, 1.8e9 + start / 16000
        )
        time.sleep(0.2)
    [utterance] = wait_for(lambda: got)
    assert session.origin_s == 1.8e9
    assert (utterance.start_t, utterance.end_t) == pytest.approx(FIRST[:2], abs=0.3)
    start = round((utterance.start_t - MARGIN_S) * 16000)
    assert np.corrcoef(utterance.sound[:30000], sound[start : start + 30000, 0])[0, 1] > 0.9
    assert "sound" not in plain(utterance)


def test_the_devices_own_voice_is_no_speaker(session):
    got = []
    session.subscribe(got.append, whotalks.Speaker)
    session.set_self_speaking(10)
    session.push_audio(sound_of(CLIP)[:48000], 16000, 0)
    session.close()
    assert got[-1].t > 2.5 and not any(each.speaking for each in got)


def test_replay_yields_a_files_messages_and_sound_only_on_request(first_turn, tmp_path, models):
    def utterances(**options):
        config = whotalks.Config(camera={"enabled": False})
        messages = whotalks.replay(str(first_turn), config, tmp_path / "state", **options)
        return [each for each in messages if isinstance(each, whotalks.Utterance)]

    [bare], [heard] = utterances(), utterances(utterance_sound=True)
    assert bare == heard and bare.sound is None
    assert len(heard.sound) / 16000 == pytest.approx(heard.end_t - heard.start_t + MARGIN_S, abs=MARGIN_S)
    assert not (tmp_path / "state").exists()
    with pytest.raises(whotalks.UserError, match="no such file"):
        next(whotalks.replay("absent.mkv"))


def test_chunks_come_while_each_person_talks_and_join_up_to_the_utterances_sound(clip_messages):
    messages = clip_messages
    assert [each.t for each in messages] == sorted(each.t for each in messages)
    for utterance, turn in zip(only(whotalks.Utterance, messages), TURNS, strict=True):
        chunks = [each for each in only(whotalks.SpeechChunk, messages) if each.utterance == utterance.id]
        assert chunks[0].t < turn.start_s + 0.6 and chunks[0].start_t < turn.start_s
        assert messages.index(chunks[-1]) < messages.index(utterance)
        assert chunks[-1].person == utterance.person
        ends_s = [each.start_t + len(each.sound) / 16000 for each in chunks]
        assert [each.start_t for each in chunks[1:]] == pytest.approx(ends_s[:-1], abs=1e-3)
        assert np.median([each.t for each in chunks] - np.array(ends_s)) < 0.05
        assert ends_s[-1] == pytest.approx(utterance.end_t + MARGIN_S, abs=0.25)
        skipped = round((utterance.start_t - MARGIN_S - chunks[0].start_t) * 16000)
        joined = np.concatenate([each.sound for each in chunks])[max(skipped, 0) :][:30000]
        assert np.corrcoef(joined, utterance.sound[max(-skipped, 0) :][:30000])[0, 1] > 0.99


def test_those_who_face_the_device_address_it_and_a_voice_from_the_side_does_not(clip_messages):
    for utterance, turn in zip(only(whotalks.Utterance, clip_messages), TURNS, strict=True):
        assert (
            (utterance.addressed > 0.5) == (during(turn, clip_messages)[-1].addressed > 0.5) == turn.visible
        )
        assert (
            (utterance.distance_m is not None) == (utterance.room_elevation_deg is not None) == turn.visible
        )


def test_the_transcript_example_gives_each_utterance_to_the_recogniser(
    first_turn, models, monkeypatch, capsys
):
    """Whisper is too large for the tests; `make trial-transcript` runs the real one."""

    def recognise(given, **_):
        return {"text": f" {len(given['raw']) / given['sampling_rate']:.0f} s of words"}

    monkeypatch.setitem(sys.modules, "transformers", Mock(pipeline=lambda *_, **__: recognise))
    monkeypatch.setattr(sys, "argv", ["transcript.py", str(first_turn), str(CONFIG)])
    runpy.run_path(str(EXAMPLES / "transcript.py"), run_name="__main__")
    assert re.fullmatch(r" +[01]\.\d  Guest g\w+: 3 s of words\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("sound", (BLOCK.T, 16000, 6), r"shaped \(samples, channels\)"),
        ("sound", (BLOCK[:, 0], 16000, 6), "with 2 to 64 channels"),
        ("sound", (BLOCK, 16, 6), "rate_hz must be"),
        ("sound", (BLOCK + 2000.0, 16000, 6), "between -1 and 1"),
        ("sound", (BLOCK.astype(str), 16000, 6), "must be int16"),
        ("sound", (BLOCK, 16000, float("nan")), "t_s must be"),
        ("input_s", ("pose", 1.8e9), "same clock"),
        ("playback", (BLOCK, 16, 6), "rate_hz must be"),
        ("frame", (PICTURE / 255, 6), "must be uint8"),
        ("frame", (PICTURE.T, 6), r"shaped \(height, width, 3\)"),
        ("frame", (PICTURE[:0], 6), "each side must be"),
    ],
)
def test_a_wrong_push_is_explained_and_changes_nothing(kind, arguments, message):
    pushed = PushedInput(whotalks.Config(microphones={"channels": [0, 1]}))
    pushed.sound(BLOCK, 16000, 5)
    with pytest.raises(ValueError, match=message):
        getattr(pushed, kind)(*arguments)
    assert pushed.sound(np.tile(BLOCK, (3, 1)), 16000, 5.01)[0].t_s == pytest.approx(0.032)
    assert pushed.frame(PICTURE, 5.02)[0].t_s == pytest.approx(0.02)


@pytest.mark.parametrize(("dtype", "half"), [("i2", 2**14), (">i4", 2**30), ("u1", 192), ("f8", 0.5)])
def test_every_sample_type_has_the_same_scale_and_jitter_is_smoothed(dtype, half):
    pushed, jitter_s = PushedInput(whotalks.Config()), np.random.default_rng(0).uniform(0, 0.02, 100)
    samples = np.full(882, half, dtype)
    blocks = [each for n in range(100) for each in pushed.sound(samples, 44100, n * 0.02 + jitter_s[n])]
    assert blocks[-1].samples == pytest.approx(0.5, abs=0.01)
    assert np.diff([block.t_s for block in blocks[30:]]) == pytest.approx(0.032, abs=0.002)
    later = [each for n in range(20) for each in pushed.sound(samples, 44100, 60 + n * 0.02)]
    assert later[-1].t_s == pytest.approx(60.4, abs=0.06)


def test_a_long_answer_is_pushed_as_playback_in_one_piece():
    samples, start_s = PushedInput(whotalks.Config()).playback(np.zeros(22050 * 40, np.int16), 22050, 5)
    assert (len(samples) / 16000, start_s) == pytest.approx((40, 0), abs=0.01)


def test_a_resampled_push_completes_its_block_at_once():
    pushed = PushedInput(whotalks.Config())
    assert [len(pushed.sound(np.zeros(1536), 48000, n * 0.032)) for n in range(5)] == [1] * 5


def test_a_frame_is_copied_also_when_it_is_a_reversed_view_of_bgr():
    bgr = np.random.default_rng(0).integers(0, 255, PICTURE.shape, np.uint8)
    for rgb in (bgr[..., ::-1], bgr[..., ::-1].copy()):
        [frame] = PushedInput(whotalks.Config()).frame(rgb, 0)
        assert np.array_equal(frame.pixels, bgr) and not np.shares_memory(frame.pixels, rgb)


def test_a_frame_that_nobody_wants_is_not_copied():
    pushed = PushedInput(whotalks.Config(), wants_frame=lambda t_s: t_s > 0.1)
    assert [len(pushed.frame(PICTURE, n * 0.04)) for n in range(4)] == [0, 0, 0, 1]


def test_a_slow_subscriber_loses_states_but_no_utterance():
    got, release, subscribers = [], threading.Event(), Subscribers()
    subscribers.call(lambda message: release.wait() and got.append(message), ())
    for t in range(5000):
        subscribers.take(whotalks.Speaker(t) if t % 100 else whotalks.Utterance(t, t, t, t))
    release.set()
    subscribers.close()
    assert sum(isinstance(each, whotalks.Utterance) for each in got) == 50 and len(got) < 300


def test_a_callback_is_freed_when_its_subscription_ends(session):
    def callback(_):
        pass

    unsubscribe, kept = session.subscribe(callback), weakref.ref(callback)
    del callback
    unsubscribe()
    wait_for(lambda: gc.collect() is None or kept() is None, "the callback to be freed", 10)


def test_asyncio_gets_the_messages_until_the_session_closes_whatever_one_frame_is_stamped(session):
    def push():
        for step, block in enumerate(np.split(sound_of(CLIP)[:56000], 35)):
            session.push_audio(block, 16000, step / 10)
            session.push_frame(PICTURE, step / 10 + 25 * (step == 5))
            time.sleep(0.05)
        health = session.health()
        session.close()
        return health

    async def listen():
        messages = session.messages(whotalks.Speaker, whotalks.Utterance)
        pushing = asyncio.create_task(asyncio.to_thread(push))
        return [message async for message in messages], await pushing

    got, health = asyncio.run(listen())
    assert {type(each) for each in got} == {whotalks.Speaker, whotalks.Utterance}
    assert max(each.t for each in got) < 4
    expected = {"ok": True, "version": whotalks.__version__, "camera": "ok", "stamps_mended": 1}
    assert health.items() >= expected.items() and health["channels"] == ["ok", "ok"]


def test_health_tells_when_the_pushes_stop(session):
    session.push_audio(BLOCK, 16000, 0)
    wait_for(lambda: "microphone has had no push" in str(session.health()["problems"]), timeout_s=20)


@pytest.mark.parametrize("kinds", [(), (whotalks.Target,)])
def test_a_subscriber_who_comes_in_mid_turn_gets_a_target(session, kinds):
    speakers, late, sound = [], [], sound_of(CLIP)
    session.subscribe(speakers.append, whotalks.Speaker)
    session.push_audio(sound[:32000], 16000, 0)
    wait_for(lambda: any(each.speaking for each in speakers), timeout_s=20)
    session.subscribe(late.append, *kinds)
    session.push_audio(sound[32000 : round(FIRST.end_s * 16000)], 16000, 2)
    session.close()
    assert any(isinstance(each, whotalks.Target) and each.pan_deg for each in late)


def test_whom_to_follow_is_checked_and_reaches_the_steering(session, caplog):
    with pytest.raises(ValueError, match="a name"):
        session.follow(3)
    session.follow("Ana")
    wait_for(lambda: "not in view" in caplog.text, timeout_s=20)


def test_steering_adds_the_talker_up_and_averages_the_noise_down():
    rng = np.random.default_rng(0)
    voice, noise = rng.normal(size=16000), rng.normal(size=(16000, 4))
    heard = np.stack([np.roll(voice, lag) for lag in (0, 2, -1, 3)], axis=1) + noise
    error = delay_and_sum(heard, np.array([0, 2, -1, 3]) / 16000) - voice
    assert error.var() == pytest.approx(0.25, abs=0.02)


def test_the_commands_help_loads_nothing_heavy():
    check = (
        "import importlib, sys; from whotalks.cli import COMMANDS\n"
        "for name in COMMANDS: importlib.import_module(f'whotalks.cli.{name}')\n"
        "assert not (extra := {'numpy', 'pydantic', 'asyncio'} & set(sys.modules)), extra"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
