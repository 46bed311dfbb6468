"""The real pipeline steers a simulated head, in simulated time. tests/trials has the same in real time."""

import math

import numpy as np
import pytest

from rigs.broker import Mosquitto
from rigs.head import FIRST_WORD_S, Scene, through
from rigs.starved import run_starved

WHOLE_CIRCLE = (-200, 200)


def test_a_talker_at_70_degrees_is_faced_in_time_without_overshoot_over_a_broker(models, tmp_path):
    with Mosquitto(tmp_path) as broker, through(broker) as carry:
        head = Scene(70).run(models, 2, carry=carry)
    assert head.targets[0]["t"] - FIRST_WORD_S < 0.5
    assert head.settled_s(70) < 1.5
    # Frames come 80 ms late: paired with the present pose, they would put the face 10° too far.
    assert head.overshoot_deg(70) < 3
    assert head.targets[-1]["why"] == "talker"


@pytest.mark.parametrize("bearing_deg", [180, -135])
def test_a_talker_behind_is_found_in_three_seconds(models, bearing_deg):
    head = Scene(bearing_deg, pan_limits_deg=WHOLE_CIRCLE).run(models, 3.3)
    assert head.settled_s(bearing_deg) < 3


def test_a_listener_on_the_way_does_not_catch_the_head(models):
    assert Scene(70, listener_deg=20).run(models, 2).settled_s(70) < 1.5


@pytest.mark.parametrize(("bearing_deg", "seconds"), [(70, 2.5), (150, 4)])
def test_it_settles_with_only_the_camera_riding(models, bearing_deg, seconds):
    head = Scene(bearing_deg, microphones=False).run(models, seconds)
    assert head.settled_s(bearing_deg) < seconds - 1


@pytest.mark.parametrize(("bearing_deg", "within_deg"), [(25, 3), (70, 10)], ids=["seen", "only heard"])
def test_it_settles_with_both_sensors_fixed(models, bearing_deg, within_deg):
    head = Scene(bearing_deg, camera=False, microphones=False).run(models, 3)
    assert head.settled_s(bearing_deg, within_deg) < 1.5


def test_it_settles_with_no_pose_feed(models):
    head = Scene(70).run(models, 3, feed=False)
    assert head.settled_s(70) < 2
    assert head.overshoot_deg(70) < 5


@pytest.mark.parametrize("stall_s", [(0.25, 0.7), (0.5, 1.0)])
def test_poses_that_are_held_up_in_mid_turn_do_not_throw_the_head(models, stall_s):
    head = Scene(70).run(models, 2, stall_s=stall_s)
    assert head.settled_s(70) < 1.8
    assert head.overshoot_deg(70) < 3


def test_microphones_alone_settle_front_against_back_by_turning(models):
    head = Scene(150, camera=False).run(models, 4)
    assert math.isfinite(head.settled_s(150, 6))
    assert np.ptp(head.misses_deg(150)[-25:]) < 5


@pytest.mark.parametrize(
    ("poses", "microphones"), [("stamped", True), ("unstamped", True), ("unstamped", False), (None, True)]
)
def test_a_computer_that_has_long_been_short_of_cpu_does_not_swing_the_head(models, poses, microphones):
    scene = Scene(70, person=0, microphones=microphones, pan_limits_deg=WHOLE_CIRCLE)
    head = run_starved(
        scene, models, 3, stalled=lambda t_s: t_s % 0.16 < 0.13, job_s=0.3, poses=poses, usual_lag_s=0.2
    )
    assert head.settled_s(70) < 2.5
    assert all(40 < target["pan_deg"] < 74 for target in head.targets)


def test_a_starved_computer_holds_the_head_still_and_goes_on_afterwards(models):
    head = run_starved(Scene(70), models, 4, stalled=lambda t_s: t_s < 2.5 and t_s % 0.5 < 0.4, job_s=0.1)
    assert head.targets[0]["t"] > 2.5
    assert head.settled_s(70) < 4
    assert head.overshoot_deg(70) < 3
