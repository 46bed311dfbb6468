"""Keeps the tracks: predicts them, assigns each frame's measurements to them, and starts and ends them."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from whotalks.base.arrays import Floats
from whotalks.base.lens import Lens
from whotalks.base.signals import Box, Frame
from whotalks.base.viewpoint import Viewpoint
from whotalks.seeing.anatomy import arms_reach, holds, trunk, with_hair
from whotalks.seeing.appearance import CLOTHES_STEP, clothes_distance, colours
from whotalks.seeing.assignment import assign
from whotalks.seeing.kalman import UNKNOWN_SPEED_SD_HEADS_S
from whotalks.seeing.liveness import DECIDED_S
from whotalks.seeing.measurement import DETECTOR, SAME_HEAD_OVERLAP, SILHOUETTE, SURE_FACE_SCORE, Measurement
from whotalks.seeing.track import LOST_AFTER_S, Stage, Track

MOST_TRACKS = 32
# How long a track lasts in each stage after it was last seen. Raising one keeps an id through a longer
# absence, and more often gives it to someone else.
LIFETIMES_S = {
    Stage.TENTATIVE: LOST_AFTER_S,
    Stage.TRACKED: math.inf,
    Stage.OCCLUDED: 10,
    Stage.LOST: 12,
    Stage.PANNED_AWAY: 30,
}
# How long someone lost is still reported where they were. Raising it bridges more gaps, and leaves ghosts.
REPORTED_LOST_S = 3
# How long the search is eager for them. Raising it finds them sooner, for CPU.
SOUGHT_S = 6
# Costs are negative log-likelihoods. A head that costs more than this is someone new. Raising it breaks
# fewer tracks, and swaps more.
NEWCOMER_COST = 6
# How far the two roughest models disagree about one head's place or size.
DISAGREEMENT_SD_HEADS = math.hypot(DETECTOR.sd_heads, SILHOUETTE.sd_heads)
# For how long someone whom the models miss may walk on.
# Raising it finds them farther off, and takes others for them.
LONGEST_WANDER_S = 4
# Clothes this far apart say nothing; nearer ones speak for a pairing.
# Raising it forgives light, and swaps more.
SAME_CLOTHES = 12


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        """People, pictures of people, and those not yet known to be either."""
        self.doubted: set[int] = set()
        """The tracks that may have passed to someone else in this frame."""
        self.occluders: dict[Track, Track] = {}
        """For each track that is behind a person, that person."""
        self._viewpoint, self._t_s, self._started = Viewpoint(Lens((1, 1), 60)), 0.0, 0

    def in_view(self) -> list[Track]:
        return [track for track in self.tracks if track.in_view]

    def reported(self) -> list[Track]:
        """A clear face has the benefit of the doubt until it is tried, since it may already be talking."""
        return [
            track
            for track in self.tracks
            if track.person or (track.liveness.untried and self._t_s - track.meshed_s < DECIDED_S)
            if track.stage != Stage.LOST or (track.in_view and self._t_s - track.measured_s < REPORTED_LOST_S)
        ]

    def is_hidden(self, track: Track) -> bool:
        """Whether its template would only match something else."""
        return track.stage == Stage.LOST or (track in self.occluders and not track.mesh)

    def someone_missing(self) -> bool:
        lost = (track for track in self.in_view() if track.person and track.stage == Stage.LOST)
        return any(self._t_s - track.measured_s < SOUGHT_S for track in lost)

    def predict(self, t_s: float, viewpoint: Viewpoint) -> None:
        self._t_s, self._viewpoint = t_s, viewpoint
        for track in self.tracks:
            track.predict(t_s, viewpoint)
        shown = self.in_view()
        people = [track for track in shown if track.person and track.stage == Stage.TRACKED]
        before, self.occluders = (
            self.occluders,
            {far: near for far in shown for near in people if _hides(near, far)},
        )
        crossed = [(far, near) for far, near in before.items() ^ self.occluders.items() if far.person]
        self.doubted = {track.id for pair in crossed for track in pair}

    def update(self, frame: Frame, found: Sequence[Measurement], turning: bool) -> None:
        """Take all that the models found in a frame."""
        tracks = [track for track in self.tracks if track.in_view or track.stage == Stage.LOST]
        clothes = cache(lambda head: colours(frame, head))
        costs = [[self._cost(track, each, clothes) for track in tracks] for each in found]
        pairs = assign(costs, NEWCOMER_COST)
        for row, column in pairs.items():
            self._correct(tracks[column], frame, found[row])
        for track in self.tracks:
            self._advance_stage(track, turning)
        self.tracks = [track for track in self.tracks if not self._has_ended(track)]
        for row, each in enumerate(found):
            if row not in pairs and each.clear and self.is_new(each):
                self._start(frame, each)

    def _correct(self, track: Track, frame: Frame, found: Measurement) -> None:
        if track.mesh and not found.mesh and track.inspected_s < self._t_s:
            return  # What was found in passing is no reason to give up a mesh.
        changed = track.update(frame, found, alone=track not in self.occluders)
        if changed or track.stage in (Stage.LOST, Stage.PANNED_AWAY):
            self.doubted.add(track.id)

    def is_new(self, found: Measurement) -> bool:
        """Whether this could be a head of its own, and no part of someone known."""
        known = (track.head for track in self.tracks if track.visible)
        return all(found.head.overlap(head) < SAME_HEAD_OVERLAP for head in known) and not self._is_limb(
            found
        )

    def _is_limb(self, found: Measurement) -> bool:
        """Whether this is likelier someone's hair, shoulder, back or hand."""
        living = (track for track in self.tracks if track.person or not track.liveness.still)
        heads = (track.head for track in living if track.stage == Stage.TRACKED)
        return found.detector_score < SURE_FACE_SCORE and any(_could_belong(found, head) for head in heads)

    def _cost(self, track: Track, found: Measurement, clothes: Callable[[Box], Floats]) -> float:
        """How unlikely it is that this head is that track's, by place, size and clothes."""
        unseen_s = self._unseen_s(track, found)
        if (track.stage == Stage.LOST and not unseen_s) or self._is_occluder(track, found):
            return math.inf
        if track.stage == Stage.TENTATIVE and self._is_limb(found):
            return math.inf
        # Someone who is missing has either stayed or wandered off.
        cost = min(_misfit(track, found, wandering_s=0), _misfit(track, found, wandering_s=unseen_s))
        if track.stage == Stage.TENTATIVE:
            # It is still a newcomer itself, so a missing person who fits comes first.
            return NEWCOMER_COST + (cost - NEWCOMER_COST) / NEWCOMER_COST
        contested = track.missed_s is not None or not track.head.overlap(found.head) or self.occluders
        if cost > 2 * NEWCOMER_COST:
            return cost
        # A track that is plainly in its place needs no look at its clothes, but must get the same credit.
        distance = clothes_distance(track.appearance.clothes, clothes(found.head)) if contested else 0
        levels = SAME_CLOTHES if distance is None else min(distance, 3 * SAME_CLOTHES)
        return cost + (levels - SAME_CLOTHES) / CLOTHES_STEP

    def _unseen_s(self, track: Track, found: Measurement) -> float:
        """How long a missing person has had to get there. Only what could start a track may be far off."""
        missing = track.person and (track.missed_s is not None or track.stage == Stage.LOST)
        if not (missing and found.clear) or self._is_limb(found):
            return 0
        return min(1 + self._t_s - track.clear_s, LONGEST_WANDER_S)

    def _is_occluder(self, track: Track, found: Measurement) -> bool:
        """No head shows through a nearer one, nor has it an outline of its own in front of a body."""
        near = self.occluders.get(track)
        if not near:
            return False
        covered = near.placed_s == self._t_s and holds(near.head, found.head.centre)
        return covered or (found.source is SILHOUETTE and holds(trunk(near.head), found.head.centre))

    def _advance_stage(self, track: Track, turning: bool) -> None:
        if track.inspected_s == self._t_s > track.measured_s:
            track.miss()
        if track.stage == Stage.PANNED_AWAY and track.in_view:
            # The time out of the picture does not count against it.
            track.measured_s = track.clear_s = max(track.measured_s, self._t_s - 1)
            self.doubted.add(track.id)
        track.stage = track.next_stage(occluded=track in self.occluders, turning=turning)

    def _has_ended(self, track: Track) -> bool:
        if track.stage == Stage.LOST and not track.person:
            return True
        # By the last try, so that a slow camera does not end a track before it has been looked for.
        now_s = track.inspected_s if track.stage == Stage.TENTATIVE and track.in_view else self._t_s
        return (
            now_s - (track.clear_s if track.stage == Stage.TENTATIVE else track.measured_s)
            > LIFETIMES_S[track.stage]
        )

    def _start(self, frame: Frame, found: Measurement) -> None:
        if len(self.tracks) >= MOST_TRACKS:
            spare = [track for track in self.tracks if not track.person or track.stage == Stage.LOST]
            if not spare:
                return
            self.tracks.remove(spare[0])
        self._started += 1
        self.tracks.append(Track(self._started, frame, found, self._viewpoint))


def _misfit(track: Track, found: Measurement, wandering_s: float) -> float:
    """The negative log-likelihood of a head's place and size, from 0 for the best that can be."""
    head, source = track.head, found.source
    variance = DISAGREEMENT_SD_HEADS**2 + source.sd_heads**2 + min(track.kalman.variance, 1)
    variance += (UNKNOWN_SPEED_SD_HEADS_S * wandering_s) ** 2
    size_variance = (DISAGREEMENT_SD_HEADS**2 + source.log_size_sd**2) * (1 + wandering_s)
    apart_heads = math.dist(found.head.centre, head.centre) / max(head.width, found.head.width)
    squares = apart_heads**2 / variance + math.log(found.head.width / head.width) ** 2 / size_variance
    return (squares + math.log(variance / DISAGREEMENT_SD_HEADS**2)) / 2


def _could_belong(found: Measurement, head: Box) -> bool:
    centre = found.head.centre
    is_hand = found.head.width < head.width and holds(arms_reach(head), centre)
    return is_hand or holds(with_hair(head), centre) or (not found.face and holds(trunk(head), centre))


def _hides(near: Track, far: Track) -> bool:
    """The larger head is the nearer. Behind a body, only a head that has stopped showing counts as hidden."""
    nearer = (near.head.width, near.id) > (far.head.width, far.id) or not far.person
    centre = far.head.centre
    return (
        nearer
        and near is not far
        and (holds(with_hair(near.head), centre) or (not far.mesh and holds(trunk(near.head), centre)))
    )
