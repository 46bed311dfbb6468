"""Where the head pointed at a past moment: as its controller reports, or else as it was told."""

import math
from bisect import bisect_right
from typing import NamedTuple

from whotalks.base.lens import wrap_deg
from whotalks.base.signals import Pose
from whotalks.config.steering import Steering
from whotalks.steering.shots import clamp

KEPT_S = 5.0
KEPT_SAMPLES = 1000
FEED_LOST_S = 2.0
COAST_S = 0.1
"""How far past the newest report the motion is carried on."""
BURST_S = 0.002
"""Unstamped reports that come this close together were held up, and only the last is timed rightly."""
SPEED_OVER_S = 0.06
SETTLING_S = 0.3
NOISY_DEG = 3.0


class Report(NamedTuple):
    stamp_s: float
    """By the controller's clock."""
    pan_deg: float
    tilt_deg: float
    late_s: float
    """Our clock at arrival less the stamp: the clocks' offset, plus the time on the way."""


class Move(NamedTuple):
    start_s: float
    origin: tuple[float, float]
    goal: tuple[float, float]


def _moved_deg(before: tuple[float, float], after: tuple[float, float]) -> float:
    return math.hypot(wrap_deg(after[0] - before[0]), after[1] - before[1])


def _along(step_deg: float, share: float, goal_deg: float) -> float:
    """This share of the step between two reports. Carried on past the second, a head stops at its goal."""
    heading_there = step_deg * goal_deg > 0
    return step_deg * (min(share, max(goal_deg / step_deg, 1)) if heading_there else share)


class Poses:
    """Pan is positive to the left and tilt up. Histories are replaced whole, so any thread may read."""

    def __init__(self, settings: Steering) -> None:
        self._settings = settings
        self._rides = settings.camera_rides or settings.microphones_ride
        self._feed: tuple[tuple[Report, ...], float] = (), 0.0
        self._jumped_s = -math.inf
        """When the head was last found to have moved in a gap between its reports."""
        self._moves: tuple[Move, ...] = (Move(-math.inf, (0.0, 0.0), (0.0, 0.0)),)

    def report(self, pan_deg: float, tilt_deg: float, stamp_s: float | None, arrival_s: float) -> None:
        stamp_s, apart_s = (arrival_s, BURST_S) if stamp_s is None else (stamp_s, 0.0)
        reports, _ = self._feed
        if reports and stamp_s < reports[-1].stamp_s:  # The controller's clock was set back.
            reports = ()
        kept = [old for old in reports[-KEPT_SAMPLES:] if stamp_s - KEPT_S < old.stamp_s < stamp_s - apart_s]
        if kept and stamp_s - kept[-1].stamp_s > COAST_S:
            moved_deg = _moved_deg((kept[-1].pan_deg, kept[-1].tilt_deg), (pan_deg, tilt_deg))
            self._jumped_s = arrival_s if moved_deg > NOISY_DEG else self._jumped_s
        reports = (*kept, Report(stamp_s, pan_deg, tilt_deg, arrival_s - stamp_s))
        # The report that came quickest says most nearly how the clocks differ.
        self._feed = reports, min(report.late_s for report in reports)

    def command(self, pan_deg: float, tilt_deg: float, t_s: float) -> None:
        start_s = max(t_s + self._settings.lag_s, self._moves[-1].start_s)
        if (pan_deg, tilt_deg) != self._moves[-1].goal:
            first = max(self._move_index(t_s - KEPT_S), len(self._moves) - KEPT_SAMPLES)
            self._moves = (*self._moves[first:], Move(start_s, self._angles(start_s), (pan_deg, tilt_deg)))

    def at(self, t_s: float) -> Pose:
        if not self._rides and self._overdue_s(t_s) > FEED_LOST_S:
            return Pose()
        angles = self._angles(t_s)
        moved_deg = _moved_deg(self._angles(t_s - SPEED_OVER_S), angles)
        return Pose(*angles, moved_deg / SPEED_OVER_S)

    def noisy(self, t_s: float) -> bool:
        """Whether the servos have just been running, whatever rides."""
        return _moved_deg(self._angles(t_s - SETTLING_S), self._angles(t_s)) > NOISY_DEG

    def guessed(self, t_s: float) -> bool:
        """Whether sensors ride on a head that may be anywhere along an assumed move."""
        moving = self._rides and self._assumed(t_s - SETTLING_S) != self._moves[-1].goal
        return moving and (self._overdue_s(t_s) > 0 or self._jumped_s > t_s - SETTLING_S)

    def _overdue_s(self, t_s: float) -> float:
        reports, offset_s = self._feed
        return t_s - offset_s - reports[-1].stamp_s - COAST_S if reports else math.inf

    def _angles(self, t_s: float) -> tuple[float, float]:
        overdue_s = self._overdue_s(t_s)
        if overdue_s > FEED_LOST_S:
            return self._assumed(t_s)
        pan_deg, tilt_deg = self._reported(t_s)
        if overdue_s <= 0:
            return pan_deg, tilt_deg
        # Reports are held up on the way, but the head has not stopped for that.
        now, then = self._assumed(t_s), self._assumed(t_s - overdue_s)
        return pan_deg + now[0] - then[0], tilt_deg + now[1] - then[1]

    def _reported(self, t_s: float) -> tuple[float, float]:
        reports, offset_s = self._feed
        stamp_s = clamp(t_s - offset_s, (reports[0].stamp_s, reports[-1].stamp_s + COAST_S))
        if len(reports) == 1:
            return reports[0].pan_deg, reports[0].tilt_deg
        after = min(bisect_right(reports, stamp_s, key=lambda report: report.stamp_s), len(reports) - 1)
        old, new = reports[after - 1], reports[after]
        # Two reports that came in a burst say little of the speed.
        share = min((stamp_s - old.stamp_s) / (new.stamp_s - old.stamp_s), 3)
        goal = self._move_at(t_s).goal
        return (
            old.pan_deg + _along(wrap_deg(new.pan_deg - old.pan_deg), share, goal[0] - old.pan_deg),
            old.tilt_deg + _along(new.tilt_deg - old.tilt_deg, share, goal[1] - old.tilt_deg),
        )

    def _move_index(self, t_s: float) -> int:
        return max(bisect_right(self._moves, t_s, key=lambda move: move.start_s) - 1, 0)

    def _move_at(self, t_s: float) -> Move:
        moves = self._moves
        return next((move for move in reversed(moves) if move.start_s <= t_s), moves[0])

    def _assumed(self, t_s: float) -> tuple[float, float]:
        move = self._move_at(t_s)
        reach_deg = max(t_s - move.start_s, 0) * self._settings.speed_deg_s
        pan_deg, tilt_deg = (
            clamp(goal, (origin - reach_deg, origin + reach_deg))
            for origin, goal in zip(move.origin, move.goal, strict=True)
        )
        return pan_deg, tilt_deg
