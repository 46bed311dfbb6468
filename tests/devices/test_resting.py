"""What the devices deliver while the service rests."""

import threading
from types import SimpleNamespace

import numpy as np

from whotalks.base.signals import Sound
from whotalks.devices.resting import QuietGatherer, RestingCamera
from whotalks.devices.source import Reading


def source_of(items):
    readings = (Reading(item, True) for item in items)
    return SimpleNamespace(read=lambda: next(readings))


def test_steady_noise_is_gathered_whole_and_a_rise_on_one_channel_goes_at_once():
    samples, gatherer = np.random.default_rng(0).normal(0, 0.001, (13, 512, 2)).astype("f4"), QuietGatherer()
    samples[11, :, 1] *= 1.3
    sounds = enumerate((Sound(0.032 * number, block) for number, block in enumerate(samples, 1)))
    heard = [each for number, sound in sounds for each in gatherer.add(sound, resting=number < 12)]
    assert [round(each.t_s / 0.032) for each in heard] == [5, 10, 12, 13]
    assert (np.concatenate([each.samples for each in heard]) == np.concatenate(samples[:13])).all()


def test_a_resting_camera_passes_over_the_frames_that_waited_in_the_driver():
    frames = [SimpleNamespace(t_s=t_s) for t_s in (9.66, 9.7, 9.74, 9.98, 10.02)]
    camera = RestingCamera(source_of(frames), SimpleNamespace(now_s=lambda: 10.0), threading.Event())
    assert camera.read().item.t_s == 9.98
