"""Gives the registry its tracks, and embeds their faces where that can change an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

from whotalks.base.budget import Budget
from whotalks.base.jobs import Jobs
from whotalks.base.signals import Frame
from whotalks.people.embeddings import Faceprints
from whotalks.people.gallery import KEPT_LOG_ODDS, SURE_LOG_ODDS
from whotalks.people.links import confirmed
from whotalks.people.presence import InView
from whotalks.people.prints import NO_PRINTS, Prints, faceprint_of, frontality, model
from whotalks.people.profiles import Timeline, Trace
from whotalks.people.registry import Registry
from whotalks.seeing.mesh import Mesh
from whotalks.seeing.track import Tracked
from whotalks.seeing.vision_front_end import VisionResult

FACEPRINT_MS, MOST_AT_ONCE = 12, 3
LEAST_WIDTH_PX, CLEAR_WIDTH_PX, MOST_YAW_DEG = 14, 60, 65
SOON_S, RECHECK_S = 0.2, 60.0
"""The wait for a next faceprint doubles from the first, while there is doubt, up to the second. Raising them
saves work, and leaves a mistake for longer."""
GUEST_CHECK_S = 4.0
"""A guest whom the tracker keeps doubting is checked no oftener, unless they may well be someone known."""
AWAITED_S, ENTERING_S = 2 * SOON_S, 6.0
"""A new track is held back for two tries at a faceprint. Its clothes are compared for longer."""
DOUBTFUL_LOG_ODDS = -2.0
"""From here up, a track may well be someone else who is known."""


@dataclass(eq=False)
class _Track:
    tracked: Tracked
    first_s: float
    timeline: Timeline = field(default_factory=Timeline)
    tried_s: float = -math.inf
    """When its face was last embedded, or found unreadable."""
    best_view: float = 0.0
    compared_s: float = -math.inf


class FaceIdentifier:
    def __init__(self, registry: Registry, faceprints: Faceprints | None, jobs: Jobs, budget: Budget) -> None:
        self._registry, self._faceprints, self._jobs, self._budget = registry, faceprints, jobs, budget
        self._tracks: dict[int, _Track] = {}
        self._facing: list[Trace] = []
        self._wanted: frozenset[int] = frozenset()
        self._t_s = self.discard_before_s = -math.inf
        self.timelines: dict[int, Timeline] = {}
        """Of ended tracks too."""

    @property
    def facing(self) -> list[Trace]:
        """The traces whose faces show."""
        return [self._registry.tracks[id_] for id_, each in self._tracks.items() if each.tracked.face_visible]

    def in_view(self) -> list[InView]:
        still = self._registry.still
        return [
            InView(id_, trace.profile.identity, self._doubtful(trace) or self.vacated(id_), id_ in still)
            for id_, trace in self._registry.tracks.items()
            if (tracked := self._tracks[id_].tracked).in_view and tracked.alive
        ]

    def vacated(self, track: int) -> bool:
        """Whether its person has just been found on another track, and no face shows who else it is."""
        if not (state := self._tracks.get(track)):
            return False
        trace = self._registry.tracks[track]
        displaced = trace.start_s > state.first_s and not (trace.profile.published or trace.face)
        return displaced and not state.tracked.face_visible and self._t_s - trace.start_s < GUEST_CHECK_S

    def awaited(self, track: int) -> bool:
        if not (state := self._tracks.get(track)) or self._t_s - state.first_s >= AWAITED_S:
            return False
        trace, tracked = self._registry.tracks[track], state.tracked
        return not tracked.alive or (tracked.face_visible and not trace.face and self._doubtful(trace))

    def wanted(self, t_s: float) -> frozenset[int]:
        """Routine checks make do with the meshes that come anyway."""
        tracks = self._tracks if self._faceprints and self._jobs.idle("naming") else {}
        self._wanted = frozenset(
            id_
            for id_, state in tracks.items()
            if state.tracked.face_visible and t_s - state.tried_s >= self._urgent_wait_s(id_)
        )
        return self._wanted

    def see(self, frame: Frame | None, result: VisionResult) -> None:
        self._t_s = result.t_s
        self._follow(result)
        self._set_apart()
        if frame and self._faceprints and self._jobs.idle("naming") and (meshes := self._chosen(result)):
            traces = [self._registry.tracks[track] for track in meshes]
            work = partial(_embed, self._faceprints, frame, [*meshes.values()])
            self._jobs.submit("naming", work, partial(self._embedded, result.t_s, traces))

    def drop_before(self, t_s: float) -> None:
        for track, timeline in list(self.timelines.items()):
            timeline.drop_before(t_s)
            if track not in self._tracks and timeline.traces[-1].end_s < t_s:
                del self.timelines[track]

    def _follow(self, result: VisionResult) -> None:
        registry, live = self._registry, {each.id for each in result.tracks}
        still = frozenset(each.id for each in result.tracks if each.still)
        freed = still != registry.still or not live >= self._tracks.keys()
        for ended in self._tracks.keys() - live:
            self._end(ended, result.originals.get(ended))
        registry.still = still
        changed = [self._advance(each, each.id in result.doubted) for each in result.tracks]
        due = []
        for tracked, has_news in zip(result.tracks, changed, strict=True):
            trace = registry.tracks[tracked.id]
            # A track that has lost its person may last a while beside the new one that has found them.
            if has_news or (freed and self._t_s - trace.start_s < ENTERING_S and not trace.unbroken):
                due.append(trace)
            elif freed:
                registry.name(trace.profile)
        registry.decide_all(due)
        self._note_splits()

    def _end(self, track: int, original: int | None) -> None:
        was_alive = self._tracks.pop(track).tracked.alive
        if original in self._registry.tracks:
            self._registry.end_reflection(track, original)
        else:
            self._registry.end(track, was_alive)

    def _advance(self, tracked: Tracked, doubted: bool) -> bool:
        """Returns whether there is something new to decide by."""
        registry, t_s = self._registry, self._t_s
        if (state := self._tracks.get(tracked.id)) is None:
            state = self._tracks[tracked.id] = _Track(tracked, t_s)
            state.timeline = self.timelines.setdefault(tracked.id, state.timeline)
            state.timeline.traces.append(registry.begin(tracked.id, t_s, tracked.room_bearing_deg))
        trace = registry.tracks[tracked.id]
        if doubted := doubted and bool(trace.face or trace.voice):
            trace, state.best_view = registry.split(trace, t_s), 0.0
        state.tracked, trace.end_s, trace.last_deg = tracked, t_s, tracked.room_bearing_deg
        trace.clothes, trace.missing = tracked.clothes, tracked.missing
        entering = not trace.face and t_s - state.first_s < ENTERING_S and t_s - state.compared_s >= 1
        if entering:
            state.compared_s = t_s
        return doubted or entering

    def _note_splits(self) -> None:
        for track, trace in self._registry.tracks.items():
            if (traces := self.timelines[track].traces)[-1] is not trace:
                traces.append(trace)

    def _set_apart(self) -> None:
        """Two faces that show at once are two people, unless one head is tracked twice."""
        if (facing := self.facing) != self._facing:
            self._facing = facing
            heads = {trace: self._tracks[trace.track or 0].tracked.head for trace in facing}
            for one, other in combinations(facing, 2):
                if not heads[one].overlap(heads[other]):
                    one.profile.set_apart(other.profile)

    def _doubtful(self, trace: Trace) -> bool:
        profile = trace.profile
        # However many are enrolled, a face that has not been embedded may be any of them.
        unread = not profile.face and bool(self._registry.gallery.faces)
        nameable = not profile.person and (unread or profile.name_log_odds > DOUBTFUL_LOG_ODDS)
        return self._faceprints is not None and (nameable or -trace.margin > DOUBTFUL_LOG_ODDS)

    def _urgent_wait_s(self, track: int) -> float:
        """From the last faceprint to one that is worth asking for a mesh."""
        trace = self._registry.tracks[track]
        if not trace.face:
            plain_guest = trace.unbroken and not (trace.profile.person or self._doubtful(trace))
            return GUEST_CHECK_S if plain_guest else SOON_S
        unsure = trace.margin < -DOUBTFUL_LOG_ODDS or not trace.counted
        count = trace.face.count if unsure else trace.profile.face.count
        return (
            min(SOON_S * 2.0 ** min(count - 1, 20), RECHECK_S)
            if unsure or self._doubtful(trace)
            else math.inf
        )

    def _worth(self, track: int, view: float) -> float:
        state, trace = self._tracks[track], self._registry.tracks[track]
        since_s = self._t_s - state.tried_s
        if since_s >= self._urgent_wait_s(track):
            return 1.0
        profile = trace.profile
        clearer = not profile.person and trace.face and view > 2 * state.best_view
        settled = confirmed(profile) or profile.name_log_odds > 2 * SURE_LOG_ODDS
        wait_s = SOON_S if clearer else RECHECK_S if settled else min(profile.face.count**2, RECHECK_S)
        # A routine check is worth more the longer it is overdue.
        return 1 - wait_s / since_s if since_s > wait_s else 0.0

    def _chosen(self, result: VisionResult) -> dict[int, Mesh]:
        """The meshes to embed, which have been paid for."""
        views = {
            track: view
            for track, mesh in result.meshes.items()
            if track in self._tracks and self._tracks[track].tracked.alive and (view := _view(mesh))
        }
        for track in self._wanted & self._tracks.keys() - views.keys():
            self._tracks[track].tried_s = self._t_s
        worths, chosen = {track: self._worth(track, view) for track, view in views.items()}, {}
        for track in sorted(worths, key=worths.__getitem__, reverse=True)[:MOST_AT_ONCE]:
            state = self._tracks[track]
            if worths[track]:
                state.tried_s = self._t_s
            if self._budget.grants(FACEPRINT_MS, worths[track]):
                chosen[track], state.best_view = result.meshes[track], max(state.best_view, views[track])
        return chosen

    def _embedded(self, t_s: float, traces: Sequence[Trace], faces: Sequence[Prints]) -> None:
        registry = self._registry
        for trace, face in zip(traces, faces, strict=True) if t_s > self.discard_before_s else ():
            # A face from before a crossing or a cut says nothing about who the track is after it.
            if registry.tracks.get(trace.track or 0) is trace:
                registry.add(self._trace_for(trace, face, t_s), face=face)
                self._note_splits()

    def _trace_for(self, trace: Trace, face: Prints, t_s: float) -> Trace:
        """A face that is unlike its trace's shows a change that the tracker missed."""
        if model("face").compare(face, trace.face).log_ratio < -KEPT_LOG_ODDS:
            if trace.profile.face.count == 1 and trace.counted and not trace.profile.person:
                # One print that nothing has borne out may have been of an ear or a hand.
                trace.profile.count(trace, False)
                trace.face = NO_PRINTS
            else:
                trace = self._registry.split(trace, t_s)
                trace.end_s = self._t_s
        trace.printed_s = t_s
        return trace


def _view(mesh: Mesh) -> float:
    """From 1 for a large, frontal face to 0 where an embedding would mean nothing."""
    width_px, yaw_deg = mesh.width_px, abs(mesh.yaw_deg)
    readable = width_px >= LEAST_WIDTH_PX and yaw_deg <= MOST_YAW_DEG
    return min(width_px / CLEAR_WIDTH_PX, 1) * frontality(yaw_deg) if readable else 0.0


def _embed(faceprints: Faceprints, frame: Frame, meshes: Sequence[Mesh]) -> list[Prints]:
    return [faceprint_of(faceprints, frame, mesh) for mesh in meshes]
