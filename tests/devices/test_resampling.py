import subprocess

import numpy as np
import pytest

from whotalks.base.signals import RATE_HZ
from whotalks.devices.media import Recording
from whotalks.devices.resampling import Resampler


def tone(pitch_hz, rate_hz, channels=2, start_s=0.0):
    times_s = start_s + np.arange(rate_hz)[:, None] / rate_hz
    return (np.sin(2 * np.pi * pitch_hz * times_s + np.arange(channels)) / 2).astype(np.float32)


def resampled(sound, rate_hz, to_hz=RATE_HZ, cuts=47):
    resampler = Resampler(to_hz)
    parts = [resampler.convert(part, rate_hz) for part in np.array_split(sound, cuts)]
    assert 0 < resampler.held_s < 0.005
    return np.concatenate([*parts, resampler.flush()])


@pytest.mark.parametrize("rate_hz", [4000, 11025, 16001, 44100, 47999, 48000, 768000])
@pytest.mark.parametrize(("to_hz", "channels"), [(RATE_HZ, 1), (RATE_HZ, 6), (32000, 2)])
def test_a_tone_keeps_its_level_phase_and_length(rate_hz, to_hz, channels):
    pitch_hz = 0.39 * min(rate_hz, to_hz)
    samples = resampled(tone(pitch_hz, rate_hz, channels), rate_hz, to_hz)
    assert len(samples) == to_hz
    assert np.abs(samples - tone(pitch_hz, to_hz, channels))[200:-200].max() < 5e-4


@pytest.mark.parametrize("rate_hz", [22050, 44100, 48000])
def test_what_the_core_cannot_hold_does_not_alias(rate_hz):
    assert np.abs(resampled(tone(9300, rate_hz), rate_hz)[200:-200]).max() < 1e-4


def test_the_size_of_the_buffers_makes_no_difference():
    noise = np.random.default_rng(0).choice(np.float32([-1, 1]), (3000, 2))
    whole = resampled(noise, 44100, cuts=1)
    assert np.abs(whole).max() == 1
    for cuts in (7, 3100):
        np.testing.assert_array_equal(resampled(noise, 44100, cuts=cuts), whole)


def test_a_live_buffer_gives_a_whole_block_a_millisecond_late():
    resampler = Resampler(live=True)
    blocks = [resampler.convert(part, 48000) for part in tone(440, 48000)[:46080].reshape(-1, 1536, 2)]
    assert {len(block) for block in blocks} == {512}
    expected = tone(440, RATE_HZ, start_s=-50 / 48000)[512:1024]
    assert np.abs(blocks[1] - expected).max() < 1e-4


@pytest.mark.parametrize(
    "codec", ["pcm_u8", "pcm_s24le", "pcm_s64le", "pcm_f64le", "pcm_s16le_planar", "pcm_s32le_planar"]
)
def test_each_sample_format_gives_the_same_sound(tmp_path, codec):
    sound, path = tone(440, RATE_HZ, 8), tmp_path / "a.nut"
    command = f"ffmpeg -v error -f f32le -ar {RATE_HZ} -ac 8 -i - -c:a {codec}".split()
    subprocess.run([*command, path], input=sound.tobytes(), check=True)
    with Recording(path) as recording:
        assert np.abs(np.concatenate([block.samples for block in recording]) - sound).max() < 0.01
